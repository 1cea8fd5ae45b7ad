//! Ranks tools for a query with BM25, over stemmed words of their names, tags, descriptions and params.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rust_stemmers::{Algorithm, Stemmer};

use crate::definition::Definition;
use crate::schema::properties_of;

/// BM25's usual constants: how soon repeats stop counting, and how much length counts against a text.
const SATURATION: f64 = 1.2;
const LENGTH_EFFECT: f64 = 0.75;
/// What a word counts for when it only starts as the query's word does, as "config" and "configuration".
const PREFIX_WORTH: f64 = 0.5;
const MAX_QUERY_TERMS: usize = u32::BITS as usize;

const STOP_WORDS: [&str; 32] = [
    "a", "an", "and", "are", "as", "at", "be", "by", "can", "do", "for", "from", "how", "i", "in", "into", "is", "it",
    "me", "my", "need", "of", "on", "or", "some", "that", "the", "this", "to", "tool", "want", "with",
];

/// Packed together, since a search reads those of every tool.
pub struct Terms {
    text: String,
    /// The length in `text` of each term, and its weight.
    weights: Vec<(usize, f64)>,
    length: f64,
}

pub struct Hit<Document> {
    pub document: Document,
    pub score: f64,
    /// The share of the query, by rarity, that the tool has.
    pub confidence: f64,
    query: Arc<[QueryTerm]>,
    /// A bit for each of the query's terms.
    matched: u32,
}

struct QueryTerm {
    word: String,
    stem: String,
}

impl<Document> Hit<Document> {
    /// The words of the query that the tool has.
    pub fn words(&self) -> Vec<String> {
        let matched = self.query.iter().enumerate().filter(|(place, _)| self.matched & (1 << place) != 0);
        matched.map(|(_, term)| term.word.clone()).collect()
    }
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
        let mut weights = BTreeMap::<String, f64>::new();
        for (text, weight) in
            fields.chain(about.tags.iter().map(|tag| (tag.as_str(), 2.0))).chain(params.map(|text| (text, 0.3)))
        {
            words(text).iter().for_each(|word| *weights.entry(stem(word)).or_default() += weight);
        }
        Self {
            length: weights.values().sum(),
            weights: weights.iter().map(|(term, weight)| (term.len(), *weight)).collect(),
            text: weights.into_keys().collect(),
        }
    }

    fn frequency(&self, stem: &str, is_whole_query: bool) -> f64 {
        // A lone word may be a name that someone is still typing.
        let shares_start = |term: &str| {
            (term.starts_with(stem) && (is_whole_query || stem.len() >= 4))
                || (stem.starts_with(term) && term.len() >= 4)
        };
        let (mut rest, mut by_prefix) = (self.text.as_str(), 0.0);
        for &(length, weight) in &self.weights {
            let term;
            (term, rest) = rest.split_at(length);
            if term.bytes().next() != stem.bytes().next() {
                continue;
            } else if term == stem {
                return weight;
            } else if shares_start(term) {
                by_prefix += weight * PREFIX_WORTH;
            }
        }
        by_prefix
    }
}

/// The documents that match, in their own order, for the caller to weigh further and sort.
pub fn rank<Document>(documents: Vec<(Document, &Terms)>, query: &str) -> Vec<Hit<Document>> {
    let mut query_words = words(query);
    if query_words.iter().any(|word| !STOP_WORDS.contains(&word.as_str())) {
        query_words.retain(|word| !STOP_WORDS.contains(&word.as_str()));
    }
    let mut seen = BTreeSet::new();
    let is_one_word = query_words.len() == 1;
    let query: Arc<[_]> = query_words
        .into_iter()
        .map(|word| QueryTerm { stem: stem(&word), word })
        .filter(|term| seen.insert(term.stem.clone()))
        .take(MAX_QUERY_TERMS)
        .collect();
    if query.is_empty() {
        return Vec::new();
    }
    // A row for each document, and a column for each of the query's terms.
    let frequencies: Vec<f64> = documents
        .iter()
        .flat_map(|(_, terms)| query.iter().map(|term| terms.frequency(&term.stem, is_one_word)))
        .collect();
    let count = documents.len() as f64;
    let rarity_of = |column: usize| {
        let holders = frequencies.chunks(query.len()).filter(|row| row[column] > 0.0).count().max(1) as f64;
        (1.0 + (count - holders + 0.5) / (holders + 0.5)).ln()
    };
    let rarities: Vec<f64> = (0..query.len()).map(rarity_of).collect();
    let whole_query: f64 = rarities.iter().sum();
    let average_length = documents.iter().map(|(_, terms)| terms.length).sum::<f64>() / count;
    let hit_of = |((document, terms), row): ((Document, &Terms), &[f64])| {
        let length_factor = 1.0 - LENGTH_EFFECT + LENGTH_EFFECT * terms.length / average_length;
        let (mut score, mut covered, mut matched) = (0.0, 0.0, 0);
        for (column, frequency) in row.iter().enumerate().filter(|(_, frequency)| **frequency > 0.0) {
            score += rarities[column] * frequency * (SATURATION + 1.0) / (frequency + SATURATION * length_factor);
            covered += rarities[column];
            matched |= 1 << column;
        }
        (matched != 0).then(|| Hit {
            document,
            score,
            confidence: covered / whole_query,
            query: query.clone(),
            matched,
        })
    };
    documents.into_iter().zip(frequencies.chunks(query.len())).filter_map(hit_of).collect()
}
