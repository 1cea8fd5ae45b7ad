//! Looking tools up.

use std::collections::{BTreeMap, BTreeSet};

use architect_api::Result;
use architect_api::actions::find::*;

use crate::dispatch::Context;
use crate::tools::pins::visible_pins;
use crate::tools::{Entry, search};

const MATCHES_WITH_SCHEMA: usize = 3;
/// Below this confidence, the best match leaves much of the query unanswered.
const GOOD_MATCH: f64 = 0.6;

pub async fn search_tools(context: Context, SearchTools { query, limit }: SearchTools) -> Result<Matches> {
    let (entries, reach) = (context.library.all().await?, context.reach().await?);
    let rounded = |number: f64| (number * 100.0).round() / 100.0;
    let matches = search::rank(&entries, &query)
        .into_iter()
        .filter(|hit| reach.includes(&hit.document.row.name))
        .take(limit.unwrap_or(10))
        .enumerate()
        .map(|(place, hit)| Match {
            tool: hit.document.summary(),
            score: rounded(hit.score),
            confidence: rounded(hit.confidence),
            matched_terms: hit.words(),
            schema: hit
                .document
                .live()
                .filter(|_| place < MATCHES_WITH_SCHEMA)
                .map(|live| live.behaviour().schema.clone()),
        });
    Ok(Matches { matches: matches.collect(), query, suggestions: None })
}

pub async fn match_intent(context: Context, MatchIntent { query }: MatchIntent) -> Result<Matches> {
    let found = search_tools(context, SearchTools { query, limit: Some(5) }).await?;
    let suggestion = match &found.matches[..] {
        [best, ..] if best.confidence >= GOOD_MATCH => None,
        [] | [_] => Some("No tool fits well. Build one with create_tool.".into()),
        several => {
            let names: Vec<_> = several.iter().take(3).map(|each| each.tool.name.as_str()).collect();
            Some(format!("No one tool fits well. Consider a new one that combines {} with callTool.", names.join(", ")))
        }
    };
    Ok(Matches { suggestions: suggestion.map(|only| vec![only]), ..found })
}

pub async fn list_tools(
    context: Context,
    ListTools { active_only, category, tag, limit, offset }: ListTools,
) -> Result<ToolList> {
    let (entries, reach) = (context.library.all().await?, context.reach().await?);
    let is_wanted = |entry: &&Entry| {
        let about = entry.current().next().map(|tool| &tool.definition().about);
        reach.includes(&entry.row.name)
            && (!active_only || entry.live().is_some())
            && category.is_none_or(|wanted| about.is_some_and(|about| about.category == wanted))
            && tag.as_ref().is_none_or(|wanted| {
                about.is_some_and(|about| about.tags.iter().any(|tag| tag.eq_ignore_ascii_case(wanted)))
            })
    };
    let (total, offset) = (entries.iter().filter(is_wanted).count(), offset.unwrap_or(0));
    let tools: Vec<_> =
        entries.iter().filter(is_wanted).skip(offset).take(limit.unwrap_or(100)).map(Entry::summary).collect();
    Ok(ToolList { next_offset: Some(offset.saturating_add(tools.len())).filter(|next| *next < total), tools, total })
}

pub async fn get_tool_source(context: Context, GetToolSource { name, version }: GetToolSource) -> Result<ToolSource> {
    let entry = context.library.get(&name).await?;
    let tool = context.library.version(&name, version.unwrap_or(entry.row.latest_version)).await?;
    Ok(ToolSource {
        definition: tool.definition().clone(),
        version: tool.version.number,
        latest_version: entry.row.latest_version,
        live_version: entry.live().map(|live| live.version.number),
        status: entry.status(),
        digest: tool.version.digest.clone(),
        pins: visible_pins(&tool, &context.actor),
        quarantine: entry.quarantine().cloned(),
        deprecated: entry.row.deprecation,
        created_at: entry.row.created_at,
        updated_at: tool.version.created_at,
    })
}

pub async fn get_tool_graph(context: Context, GetToolGraph { tool_name }: GetToolGraph) -> Result<ToolGraph> {
    let entries = context.library.all().await?;
    let mut nodes = BTreeMap::new();
    let blank = |name: &String| GraphNode {
        name: name.clone(),
        depends_on: Vec::new(),
        used_by: Vec::new(),
        returns_schema: None,
    };
    for entry in entries.iter() {
        let name = &entry.row.name;
        let callees: BTreeSet<&String> = entry.current().flat_map(|tool| tool.callees()).collect();
        callees
            .iter()
            .for_each(|callee| nodes.entry(*callee).or_insert_with(|| blank(callee)).used_by.push(name.clone()));
        let node = nodes.entry(name).or_insert_with(|| blank(name));
        node.depends_on = callees.into_iter().cloned().collect();
        if tool_name.is_some() {
            node.returns_schema = entry.current().next().and_then(|tool| tool.behaviour().returns_schema.clone());
        }
    }
    let Some(start) = tool_name else {
        let (orphans, nodes): (Vec<_>, _) =
            nodes.into_values().partition(|node| node.depends_on.is_empty() && node.used_by.is_empty());
        return Ok(ToolGraph { nodes, orphans: orphans.into_iter().map(|node| node.name).collect() });
    };
    context.library.get(&start).await?;
    // All that it calls and all that call it, but not what else those callers call.
    let mut connected = BTreeSet::new();
    for follows_callees in [true, false] {
        let (mut seen, mut unvisited) = (BTreeSet::new(), vec![&start]);
        while let Some(name) = unvisited.pop() {
            let node = nodes.get(name).filter(|_| seen.insert(name.clone()));
            unvisited.extend(
                node.into_iter().flat_map(|node| if follows_callees { &node.depends_on } else { &node.used_by }),
            );
        }
        connected.append(&mut seen);
    }
    Ok(ToolGraph {
        nodes: nodes.into_values().filter(|node| connected.contains(&node.name)).collect(),
        orphans: Vec::new(),
    })
}
