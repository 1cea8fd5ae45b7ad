//! Tokens, and what a client needs in order to connect.

use architect_api::actions::Done;
use architect_api::actions::access::*;
use architect_api::browser::EndSessions;
use architect_api::{Error, Result};
use architect_keys::random_hex;
use architect_model::name::check_label;
use architect_model::sha256_hex;
use architect_model::time::Timestamp;
use architect_store::credentials::TokenRow;
use serde_json::json;

use crate::dispatch::Context;

pub async fn create_token(context: Context, CreateToken { role, name, persona }: CreateToken) -> Result<NewToken> {
    let name = name.unwrap_or_else(|| format!("{role}-{}", random_hex::<3>()));
    check_label("token", &name).map_err(Error::invalid)?;
    if let Some(persona) = &persona {
        context.bind_persona(persona).await?;
    }
    // The prefix lets secret scanners recognise one.
    let token = format!("architect_{}", random_hex::<32>());
    let row = TokenRow {
        name: name.clone(),
        role,
        persona,
        active_persona: None,
        created_by: context.actor.name.clone(),
        created_at: Timestamp::now(),
    };
    let mut change = context.begin().await?;
    if !change.insert_token(&row, &sha256_hex(&token)).await? {
        return Err(Error::conflict(format!("A token named {name} exists. Choose another name, or revoke that one.")));
    }
    change.commit_as("token_created", None, json!({ "name": name, "role": role })).await?;
    Ok(NewToken { name, role, token })
}

pub async fn list_tokens(context: Context, _: ListTokens) -> Result<TokenList> {
    let summarize = |TokenRow { name, role, persona, created_by, created_at, .. }| TokenSummary {
        name,
        role,
        persona,
        created_by,
        created_at,
    };
    Ok(TokenList { tokens: context.store.read().list_tokens().await?.into_iter().map(summarize).collect() })
}

pub async fn revoke_token(context: Context, RevokeToken { name }: RevokeToken) -> Result<Done> {
    let mut change = context.begin().await?;
    if !change.delete_token(&name).await? {
        return Err(Error::not_found("There is no such token. See list_tokens."));
    }
    let owner = format!("token:{name}");
    super::automation::stop_work_of(&mut change, &owner).await?;
    super::browser::withdraw(&mut change, &owner, None).await?;
    change.commit_as("token_revoked", None, json!({ "name": name })).await?;
    context.bus.publish(None, &EndSessions { owner }).await;
    Ok(Done::new(format!("The token {name} is revoked.")))
}

pub async fn get_connection(context: Context, _: GetConnection) -> Result<Connection> {
    Ok(Connection {
        actor: context.actor.clone(),
        mcp_url: context.dashboard_link("mcp"),
        stdio_command: context.options.executable.display().to_string(),
        data_dir: context.options.data_dir.display().to_string(),
    })
}
