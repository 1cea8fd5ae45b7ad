//! `import-data`, `backup` and `restore`.

use std::fs::File;
use std::io::IsTerminal;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, anyhow, bail};
use architect_gateway::{Context, Fate, Line};
use architect_model::text::reveal_hidden_characters;
use tempfile::TempDir;

use super::{as_operator, print};
use crate::settings::Settings;
use crate::wiring;

/// Stands for standard input or output, which is how a file gets into a container or out of it.
const PIPE: &str = "-";

pub async fn import(context: &Context, folder: &Path) -> Result<String> {
    let (mut imported, mut skipped) = (0, 0);
    let mut report = |Line { subject, fate, remark }| {
        let (word, count) =
            if fate == Fate::Imported { ("imported", &mut imported) } else { ("skipped ", &mut skipped) };
        *count += 1;
        let line = format!("{word} {subject}{}{remark}", if remark.is_empty() { "" } else { ": " });
        print(reveal_hidden_characters(&line.replace('\n', " "))).ok();
    };
    context.import_original(folder, &mut report).await?;
    Ok(format!("{imported} imported, {skipped} skipped."))
}

fn scratch_folder() -> Result<TempDir> {
    let settings = Settings::read()?;
    wiring::create_data_folder(&settings)?;
    tempfile::tempdir_in(settings.data_dir)
        .map_err(|error| anyhow!("{error}. Make the data folder writable, with room for a copy of the database."))
}

pub async fn back_up(file: &Path) -> Result<ExitCode> {
    if file != PIPE {
        let advice = as_operator(async |context| Ok(context.back_up(file).await?)).await?;
        return print(format!("Saved {}. {advice}", file.display())).map(|()| ExitCode::SUCCESS);
    }
    if std::io::stdout().is_terminal() {
        bail!("A backup is binary. Redirect it to a file. With docker or kubectl, run it without a terminal.");
    }
    let scratch = scratch_folder()?;
    let file = scratch.path().join("backup.db");
    let advice = as_operator(async |context| Ok(context.back_up(&file).await?)).await?;
    std::io::copy(&mut File::open(file)?, &mut std::io::stdout().lock())?;
    eprintln!("The backup is written. {advice}");
    Ok(ExitCode::SUCCESS)
}

/// Works on a copy, since opening a backup migrates it.
pub async fn restore(file: &Path, replace: bool) -> Result<String> {
    let scratch = scratch_folder()?;
    let copy = scratch.path().join("backup.db");
    let mut target = File::create(&copy)?;
    let copied = if file == PIPE {
        std::io::copy(&mut std::io::stdin().lock(), &mut target)
    } else {
        File::open(file).and_then(|mut source| std::io::copy(&mut source, &mut target))
    };
    if let Err(error) = copied {
        bail!("{}: {error}.", file.display());
    }
    drop(target);
    as_operator(async |context| Ok(context.restore(&copy, replace).await?)).await
}
