//! The vocabulary that every service shares: tools, capabilities, runs and who asked for them.
//!
//! It must never do I/O, nor know of any other crate of this workspace.

pub mod actor;
pub mod automation;
pub mod capability;
pub mod consent;
pub mod cron;
pub mod definition;
pub mod error;
pub mod json_match;
pub mod limits;
pub mod mcp_server;
pub mod name;
pub mod original;
pub mod path;
pub mod pipeline;
pub mod policy;
pub mod redact;
pub mod run;
pub mod saved;
pub mod schema;
pub mod search;
pub mod sharing;
pub mod suggest;
pub mod testing;
pub mod text;
pub mod time;
pub mod version;

use sha2::{Digest, Sha256};

/// SHA-256 as lower-case hex, the form in which every digest is shown and stored.
pub fn sha256_hex(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// `text` cut to at most `max_bytes`, with an ellipsis if anything is left out.
pub fn shorten(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        text.to_owned()
    } else {
        format!("{}…", &text[..text.floor_char_boundary(max_bytes)])
    }
}

/// Declares an enum whose variants have one spelling in JSON, in the database and on the command line.
macro_rules! word_enum {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        pub enum $name {
            $($(#[$variant_doc])* #[serde(rename = $word)] $variant,)+
        }

        impl $name {
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.write_str(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(word: &str) -> Result<Self, String> {
                match word {
                    $($word => Ok(Self::$variant),)+
                    _ => Err(format!("'{word}' is not one of: {}", [$($word),+].join(", "))),
                }
            }
        }
    };
}
pub(crate) use word_enum;
