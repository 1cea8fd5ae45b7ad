//! Exports and their signers, marketplaces, and peers.

use architect_model::definition::Category;
use architect_model::sharing::{InstalledEntry, Listing, Peer, SharedTool, TrustedSigner};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::consent::ConsentState;
use super::tools::ToolChange;
use super::{Done, JsonObject};

actions! {
    /// Give a tool's latest version as a signed file. It holds no secret and no approval.
    export_tool in Tool for Agent: ExportTool {
        name: String,
        /// Bundle the tools that it calls. Default true
        include_dependencies: Option<bool>,
        /// Unused
        include_permissions: Option<bool>,
    } -> JsonObject;

    /// Save a tool from an export, ours or the original's. It brings no rights.
    import_tool in Tool for Agent: ImportTool {
        /// The export, as text or as an object
        json: Value,
        /// Save it as the next version of a tool that exists
        #[serde(default)]
        overwrite: bool,
    } -> Imported;

    /// Search the marketplaces and peers, best match first.
    marketplace_browse in Share for Viewer: MarketplaceBrowse {
        query: Option<String>,
        category: Option<Category>,
        /// Default: all
        marketplace: Option<String>,
        /// Default 20
        limit: Option<usize>,
        offset: Option<usize>,
        /// Do not use a copy from the last five minutes
        #[serde(default)]
        refresh: bool,
    } -> Offers;

    /// Show an entry's code, tests and signer.
    marketplace_read in Share for Viewer: MarketplaceRead {
        id: String,
        /// Needed if several have that id
        marketplace: Option<String>,
    } -> OfferDetail;

    /// Install or update a tool from a marketplace or a peer. It brings no rights.
    marketplace_install in Share for Agent: MarketplaceInstall {
        id: String,
        /// Needed if several have that id
        marketplace: Option<String>,
        /// Replace a tool of that name
        #[serde(default)]
        overwrite: bool,
        /// Install only if the entry still has this content
        sha256: Option<String>,
        /// For a person: take an update from another signer
        #[serde(default)]
        accept_new_signer: bool,
    } -> Imported;

    /// The original's name for marketplace_install.
    marketplace_install_remote in Share for Agent: MarketplaceInstallRemote {
        id: String,
        #[serde(default)]
        overwrite: bool,
    } -> Imported;

    /// List the installed tools whose entries have changed.
    marketplace_updates in Share for Viewer: MarketplaceUpdates {} -> Updates;

    /// Ask a person to publish a tool on GitHub. Call it again for the answer.
    marketplace_publish in Share for Agent: MarketplacePublish {
        name: String,
        author: String,
        /// Default: the first
        marketplace: Option<String>,
    } -> ConsentState;

    /// Ask a person to remove an entry that was published from here.
    marketplace_delete_remote in Share for Agent: MarketplaceDeleteRemote {
        id: String,
        marketplace: Option<String>,
    } -> ConsentState;

    /// Ask a person to add a failure report to an entry.
    report_tool_issue in Share for Agent: ReportToolIssue {
        id: String,
        marketplace: Option<String>,
        /// Unused: the stored GITHUB_TOKEN is
        github_token: Option<String>,
    } -> ConsentState;

    /// Ask a person to add a tool's statistics to an entry that was published from here.
    publish_tool_stats in Share for Agent: PublishToolStats {
        id: String,
        tool_name: String,
        marketplace: Option<String>,
        /// Unused: the stored GITHUB_TOKEN is
        github_token: Option<String>,
    } -> ConsentState;

    /// Put a tool in the local marketplace, which peers can read.
    marketplace_export in Share for Agent: MarketplaceExport {
        name: String,
        author: String,
    } -> Listing;

    /// Save a tool from the local marketplace.
    marketplace_import in Share for Agent: MarketplaceImport {
        id: String,
        #[serde(default)]
        overwrite: bool,
    } -> Imported;

    /// List the local marketplace.
    marketplace_list in Share for Viewer: MarketplaceList {} -> Listings;

    /// Delete an entry of the local marketplace.
    marketplace_delete in Share for Agent: MarketplaceDelete {
        id: String,
    } -> Done;

    /// Add another Architect to install from. Only a person can.
    add_marketplace_peer in Share for Admin: AddMarketplacePeer {
        url: String,
        label: Option<String>,
        /// A token with the role peer, made on the peer. Stored encrypted
        token: Option<String>,
    } -> Done;

    /// List the marketplaces and peers.
    list_marketplace_peers in Share for Viewer: ListMarketplacePeers {} -> Marketplaces;

    /// Forget a peer and its token.
    remove_marketplace_peer in None for Admin: RemoveMarketplacePeer {
        url: String,
    } -> Done;

    /// Trust a signing key. Its tools are then marked as trusted, and still need approval.
    trust_signer in None for Approver: TrustSigner {
        fingerprint: String,
        /// Whose key it is.
        name: String,
    } -> Done;

    /// Stop trusting a signing key.
    distrust_signer in None for Approver: DistrustSigner {
        fingerprint: String,
    } -> Done;

    /// List the trusted signers, and this installation's own fingerprint.
    list_signers in None for Viewer: ListSigners {} -> Signers;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Trust {
    Trusted,
    UnknownSigner,
    Unsigned,
}

/// How an entry stands to the tool that was installed from it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Installed {
    Current,
    UpdateAvailable,
    /// An earlier version from the same signer.
    Older,
    /// It has changed, and not under the key that signed what was installed.
    SignerChanged,
}

outputs! {
    Signer {
        trust: Trust,
        fingerprint: Option<String>,
        /// What the person who trusted it called it.
        name: Option<String>,
    }

    Imported {
        #[serde(flatten)]
        tool: ToolChange,
        signer: Signer,
        /// For an export of the original: its fields that the signature does not cover.
        unsigned_fields: Option<Vec<String>>,
        /// The bundled tools that were saved too.
        dependencies: Option<Vec<ToolChange>>,
    }

    Offer {
        #[serde(flatten)]
        listing: Listing,
        marketplace: String,
        trust: Trust,
        installed: Option<Installed>,
    }

    Offers {
        entries: Vec<Offer>,
        total: usize,
        next_offset: Option<usize>,
        /// Marketplaces that could not be read, and entries that were left out.
        warnings: Option<Vec<String>>,
    }

    OfferDetail {
        #[serde(flatten)]
        offer: Offer,
        /// The tool first, then those bundled with it.
        tools: Vec<SharedTool>,
        /// For an export of the original: its fields that the signature does not cover.
        unsigned_fields: Option<Vec<String>>,
    }

    Updates {
        updates: Vec<Update>,
        warnings: Option<Vec<String>>,
    }

    Update {
        tool_name: String,
        installed: InstalledEntry,
        available: Offer,
    }

    Listings {
        entries: Vec<Listing>,
    }

    Marketplaces {
        /// The GitHub repositories of ARCHITECT_MARKETPLACES.
        repositories: Vec<String>,
        peers: Vec<Peer>,
    }

    Signers {
        /// Absent until something has been signed here.
        own_fingerprint: Option<String>,
        trusted: Vec<TrustedSigner>,
    }
}
