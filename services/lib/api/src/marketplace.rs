//! What gateways say to the marketplace service.

use architect_model::consent::EntryEdit;
use architect_model::definition::Category;
use architect_model::sharing::{Listing, Repository};
use serde::{Deserialize, Serialize};
use serde_json::Value;

messages! {
    Search on "marketplace.search" -> Found;
    FindListings on "marketplace.find" -> crate::Result<Vec<Listing>>;
    FetchEntry on "marketplace.fetch" -> crate::Result<Option<Value>>;
    EditEntry on "marketplace.edit" -> crate::Result<String>;
    CountCopies on "marketplace.count-copies" -> usize;
    DropCopies on "marketplace.drop-copies" -> ();
}

/// A marketplace, with all that the service needs in order to reach it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Source {
    pub place: Place,
    pub token: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Place {
    GitHub(Repository),
    Peer { url: String },
}

impl Source {
    pub fn name(&self) -> &str {
        match &self.place {
            Place::GitHub(repository) => &repository.name,
            Place::Peer { url } => url,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Search {
    pub sources: Vec<Source>,
    pub query: Option<String>,
    pub category: Option<Category>,
    pub offset: usize,
    pub limit: usize,
    pub refresh: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Found {
    /// Each with the name of its marketplace.
    pub listings: Vec<(String, Listing)>,
    pub total: usize,
    pub warnings: Vec<String>,
}

/// The newest entry for each of these tools, as the marketplace has it now. Those that it lacks are left out.
#[derive(Serialize, Deserialize)]
pub struct FindListings {
    pub source: Source,
    pub names: Vec<String>,
}

/// As the marketplace has it now.
#[derive(Serialize, Deserialize)]
pub struct FetchEntry {
    pub source: Source,
    pub id: String,
}

/// A person has approved this. The reply says what was done.
#[derive(Serialize, Deserialize)]
pub struct EditEntry {
    pub repository: Repository,
    pub token: String,
    pub id: String,
    pub edit: EntryEdit,
    /// The fingerprint of this installation's signing key.
    pub signer: String,
}

/// How many entries the service has copies of.
#[derive(Serialize, Deserialize)]
pub struct CountCopies;

#[derive(Serialize, Deserialize)]
pub struct DropCopies;
