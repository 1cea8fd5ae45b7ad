//! Ranks tools for a query with BM25, over stemmed words of their names, tags, descriptions and params.

use std::collections::{BTreeSet, HashMap};

use rust_stemmers::{Algorithm, Stemmer};

use crate::definition::Definition;
use crate::schema::properties_of;

/// BM25's usual constants: how soon repeats stop counting, and how much length counts against a text.
const SATURATION: f64 = 1.2;
const LENGTH_EFFECT: f64 = 0.75;
/// What a word counts for when it only starts as the query's word does, as "config" and "configuration".
const PREFIX_WORTH: f64 = 0.5;
const MAX_QUERY_TERMS: usize = 32;

const STOP_WORDS: [&str; 32] = [
    "a", "an", "and", "are", "as", "at", "be", "by", "can", "do", "for", "from", "how", "i", "in", "into", "is", "it",
    "me", "my", "need", "of", "on", "or", "some", "that", "the", "this", "to", "tool", "want", "with",
];

pub struct Terms {
    weights: HashMap<String, f64>,
    length: f64,
}

pub struct Hit<Document> {
    pub document: Document,
    pub score: f64,
    /// The share of the query, by rarity, that the tool has.
    pub confidence: f64,
    pub words: Vec<String>,
}

/// Split at anything but letters and digits, and inside camelCase. Scripts without spaces count character by character.
fn words(text: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (previous, character) in [' '].into_iter().chain(text.chars()).zip(text.chars()) {
        let is_unspaced = |character: char| ('\u{2e80}'..='\u{9fff}').contains(&character);
        if (previous.is_lowercase() && character.is_uppercase()) || is_unspaced(character) || is_unspaced(previous) {
            spaced.push(' ');
        }
        spaced.extend(character.to_lowercase());
    }
    spaced
        .split(|character: char| !character.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_owned)
        .collect()
}

fn stem(word: &str) -> String {
    Stemmer::create(Algorithm::English).stem(word).into_owned()
}

pub fn stems(text: &str) -> BTreeSet<String> {
    words(text).iter().map(|word| stem(word)).collect()
}

impl Terms {
    pub fn of(definition: &Definition) -> Self {
        let (about, schema) = (&definition.about, &definition.behaviour.schema);
        let params = properties_of(schema, schema, &[])
            .into_iter()
            .flat_map(|(name, property)| [name, property["description"].as_str().unwrap_or_default()]);
        let fields =
            [(definition.name.as_str(), 3.0), (&about.description, 1.0), (about.category.as_str(), 0.5)].into_iter();
        let mut weights = HashMap::new();
        for (text, weight) in
            fields.chain(about.tags.iter().map(|tag| (tag.as_str(), 2.0))).chain(params.map(|text| (text, 0.3)))
        {
            words(text).iter().for_each(|word| *weights.entry(stem(word)).or_default() += weight);
        }
        Self { length: weights.values().sum(), weights }
    }

    fn frequency(&self, stem: &str, is_whole_query: bool) -> f64 {
        // A lone word may be a name that someone is still typing.
        let shares_start = |term: &str| {
            (term.starts_with(stem) && (is_whole_query || stem.len() >= 4))
                || (stem.starts_with(term) && term.len() >= 4)
        };
        let by_prefix = || {
            self.weights.iter().filter(|(term, _)| shares_start(term)).map(|(_, weight)| weight * PREFIX_WORTH).sum()
        };
        self.weights.get(stem).copied().unwrap_or_else(by_prefix)
    }
}

/// The documents that match, in their own order, for the caller to weigh further and sort.
pub fn rank<Document: Copy>(documents: Vec<(Document, &Terms)>, query: &str) -> Vec<Hit<Document>> {
    let mut query_words = words(query);
    if query_words.iter().any(|word| !STOP_WORDS.contains(&word.as_str())) {
        query_words.retain(|word| !STOP_WORDS.contains(&word.as_str()));
    }
    let mut seen = BTreeSet::new();
    let query_terms = query_words
        .iter()
        .map(|word| (word, stem(word)))
        .filter(|(_, stem)| seen.insert(stem.clone()))
        .take(MAX_QUERY_TERMS);

    let count = documents.len() as f64;
    let average_length = documents.iter().map(|(_, terms)| terms.length).sum::<f64>() / count;
    let mut hits: Vec<_> = documents
        .iter()
        .map(|(document, _)| Hit { document: *document, score: 0.0, confidence: 0.0, words: Vec::new() })
        .collect();
    let mut whole_query = 0.0;
    for (word, stem) in query_terms {
        let frequencies: Vec<f64> =
            documents.iter().map(|(_, terms)| terms.frequency(&stem, query_words.len() == 1)).collect();
        let holders = frequencies.iter().filter(|frequency| **frequency > 0.0).count().max(1) as f64;
        let rarity = (1.0 + (count - holders + 0.5) / (holders + 0.5)).ln();
        whole_query += rarity;
        for ((hit, (_, terms)), frequency) in
            hits.iter_mut().zip(&documents).zip(frequencies).filter(|(_, frequency)| *frequency > 0.0)
        {
            let length_factor = 1.0 - LENGTH_EFFECT + LENGTH_EFFECT * terms.length / average_length;
            hit.score += rarity * frequency * (SATURATION + 1.0) / (frequency + SATURATION * length_factor);
            hit.confidence += rarity;
            hit.words.push(word.clone());
        }
    }
    hits.retain(|hit| hit.score > 0.0);
    hits.iter_mut().for_each(|hit| hit.confidence /= whole_query);
    hits
}
