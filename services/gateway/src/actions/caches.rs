//! The cache of results, the store of npm bundles, and the copies of marketplaces.

use architect_api::Result;
use architect_api::actions::saved::Cleared;
use architect_api::actions::upkeep::{
    BundleUse, CacheStats, CacheUse, ClearCache, ClearKnowledgeCache, KnowledgeCacheStats,
};
use architect_api::marketplace::{CountCopies, DropCopies};
use architect_store::entries::CachedResult;
use serde_json::json;

use crate::dispatch::Context;

pub async fn cache_stats(context: Context, _: CacheStats) -> Result<CacheUse> {
    context.recorder.flush().await;
    let (entries, (hits, misses)) =
        (context.store.read().count_entries::<CachedResult>().await?, context.store.read().cache_lookups().await?);
    let hit_rate = (hits as f64 * 1000.0 / (hits + misses).max(1) as f64).round() / 10.0;
    Ok(CacheUse {
        total_entries: entries.iter().map(|(_, count)| count).sum(),
        hits,
        misses,
        hit_rate,
        entries_by_tool: entries.into_iter().collect(),
    })
}

pub async fn clear_cache(context: Context, ClearCache { tool_name }: ClearCache) -> Result<Cleared> {
    let mut change = context.begin().await?;
    let cleared = change.delete_entries::<CachedResult>(tool_name.as_deref(), None).await?;
    change.commit_as("cache_cleared", tool_name.as_deref(), json!({ "cleared": cleared })).await?;
    Ok(Cleared { cleared })
}

pub async fn knowledge_cache_stats(context: Context, _: KnowledgeCacheStats) -> Result<BundleUse> {
    let bundles = context.store.read().list_bundles().await?;
    let unused_bundles = bundles.iter().filter(|bundle| !bundle.is_used).count();
    let marketplace_entries = context.ask_marketplace(&CountCopies).await.ok();
    Ok(BundleUse {
        marketplace_entries,
        bundles: bundles.len(),
        bytes: bundles.iter().map(|bundle| bundle.bytes).sum(),
        unused_bundles,
    })
}

/// A bundle that a version names is part of what was approved, and stays.
pub async fn clear_knowledge_cache(context: Context, _: ClearKnowledgeCache) -> Result<Cleared> {
    let mut change = context.begin_on_tools().await?;
    let unused: Vec<_> = change.list_bundles().await?.into_iter().filter(|bundle| !bundle.is_used).collect();
    for bundle in &unused {
        change.delete_bundle(&bundle.sha256).await?;
    }
    change.commit_as("knowledge_cache_cleared", None, json!({ "cleared": unused.len() })).await?;
    context.bus.publish(None, &DropCopies).await;
    Ok(Cleared { cleared: unused.len() as u64 })
}
