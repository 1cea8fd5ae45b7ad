//! Keeps tools' npm packages in memory, with code that the engine has compiled for them.

use std::sync::Arc;
use std::time::Duration;

use architect_api::sandbox::{FetchBundle, RunFailure};
use architect_model::limits::MIB;
use architect_model::run::FailureKind;
use architect_wire::Kind;
use bytes::Bytes;

use crate::Runner;
use crate::drive::Job;

const CACHE_BYTES: u64 = 256 * MIB as u64;
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Bundle {
    pub source: String,
    /// Made by a run that loaded these packages and nothing else, so it is exactly as trustworthy as they are.
    pub compiled: Bytes,
}

#[derive(Clone)]
struct BySize;

impl quick_cache::Weighter<String, Arc<Bundle>> for BySize {
    fn weight(&self, _: &String, bundle: &Arc<Bundle>) -> u64 {
        (bundle.source.len() + bundle.compiled.len()) as u64
    }
}

pub struct Cache(quick_cache::sync::Cache<String, Arc<Bundle>, BySize>);

impl Cache {
    pub fn new() -> Self {
        // Few expected items mean one shard, which is what lets a large bundle fit.
        Self(quick_cache::sync::Cache::with_weighter(32, CACHE_BYTES, BySize))
    }

    pub async fn get(&self, runner: &Runner, gateway: &str, sha256: &str) -> Result<Arc<Bundle>, RunFailure> {
        self.0.get_or_insert_async(sha256, load(runner, gateway, sha256)).await
    }
}

async fn load(runner: &Runner, gateway: &str, sha256: &str) -> Result<Arc<Bundle>, RunFailure> {
    let unavailable = |cause: String| {
        RunFailure::new(FailureKind::Unavailable, format!("The tool's packages cannot be loaded: {cause}"))
    };
    let fetched = runner.bus.request(Some(gateway), &FetchBundle { sha256: sha256.into() }, PATIENCE).await;
    let source = fetched.map_err(|error| unavailable(error.to_string()))?.map_err(unavailable)?;
    if architect_model::sha256_hex(&source) != sha256 {
        return Err(unavailable(
            "their bytes are not the ones that were saved. Run update_tool with update_packages.".into(),
        ));
    }
    let mut job = Job::new(PATIENCE);
    job.add(Kind::Bundle, 0, source.as_bytes(), &[]);
    job.add(Kind::Precompile, 0, &[], &[]);
    // A package that fails to load here will say why in the tool's own run.
    let compiled = runner.compute(job).await.map_or_default(|done| done.bytes);
    Ok(Arc::new(Bundle { source, compiled }))
}
