//! Ranks the tools here for a query.

use architect_model::search::{self, Hit, Terms};

use super::{Entry, Tool};

impl Tool {
    fn terms(&self) -> &Terms {
        self.terms.get_or_init(|| Terms::of(self.definition()))
    }
}

/// Best first.
pub fn rank<'a>(entries: &'a [Entry], query: &str) -> Vec<Hit<&'a Entry>> {
    let mut hits = search::rank(
        entries.iter().filter_map(|entry| Some((entry, entry.current().next()?.terms()))).collect(),
        query,
    );
    for Hit { document: entry, score, .. } in &mut hits {
        // Of two that fit alike, the one that can be used now comes first.
        let is_usable = entry.live().is_some() && entry.row.deprecation.is_none();
        *score *= if is_usable { 1.0 } else { 0.8 } * if entry.row.name == query.trim() { 2.0 } else { 1.0 };
    }
    hits.sort_by(|a, b| b.score.total_cmp(&a.score));
    hits
}
