//! How tools leave this installation and come into it.

mod export;
mod import;
mod publishing;
mod sources;

pub use import::Signers;
pub use publishing::review_edit;
pub use sources::peer_token_label;
