//! An agent asks for something that only a person may do; a person answers, and that carries it out.

use std::time::Duration;

use architect_api::actions::consent::*;
use architect_api::{Error, Result};
use architect_model::capability::{Grants, risks};
use architect_model::consent::{Consent, ConsentStatus, EntryEdit, Wish};
use architect_model::time::Timestamp;
use architect_store::entries::Key;
use serde_json::json;

use crate::dispatch::Context;
use crate::sharing::review_edit;

const PENDING_FOR: Duration = Duration::from_hours(30 * 24);
/// Long enough for the agent to get the answer. After that it may ask again.
const ANSWERED_FOR: Duration = Duration::from_hours(1);

fn expiry(status: ConsentStatus) -> Option<Timestamp> {
    Some(Timestamp::now().plus(if status == ConsentStatus::Pending { PENDING_FOR } else { ANSWERED_FOR }))
}

fn not_found() -> Error {
    Error::not_found("There is no request with that id. It may have expired.")
}

impl Context {
    /// Files the request, or says how it stands. A person's own wish is carried out at once.
    pub(crate) async fn ask_for(&self, wish: Wish) -> Result<ConsentState> {
        let (id, requested_by, status) = (wish.id(), self.actor.name.clone(), ConsentStatus::Pending);
        let consent =
            Consent { wish, status, requested_by, requested_at: Timestamp::now(), answered_by: None, outcome: None };
        let (mut change, key) = (self.begin().await?, Key::named(&id));
        change.lock_entry::<Consent>(key).await?;
        let is_asking_anew = |standing: &Consent| {
            self.actor.is_person() && matches!(standing.status, ConsentStatus::Done | ConsentStatus::Rejected)
        };
        let standing = change.find_entry(key).await?.filter(|standing| !is_asking_anew(standing));
        match &standing {
            Some(_) => drop(change),
            None => {
                change.put_entry(key, &consent, expiry(status)).await?;
                change.commit_as("request_filed", None, json!({ "id": id, "summary": consent.wish.summary() })).await?;
            }
        }
        if self.actor.is_person() {
            return answer_request(self.clone(), AnswerRequest { id, approve: true, note: None }).await;
        }
        Ok(self.describe(standing.unwrap_or(consent)))
    }

    fn describe(&self, Consent { wish, status, outcome, .. }: Consent) -> ConsentState {
        let (id, summary) = (wish.id(), wish.summary());
        let url = self.dashboard_link(&format!("requests/{id}"));
        let message = match status {
            ConsentStatus::Pending => format!(
                "Only a person can allow this: {summary} Ask the user to open {url} or to run `architect approve {id}` in their own terminal. \
                 Then make the same call again."
            ),
            ConsentStatus::Approved => "A person has approved this, and it is being carried out.".into(),
            ConsentStatus::Done => outcome.unwrap_or_default(),
            ConsentStatus::Rejected => {
                format!("A person rejected this.{}", outcome.map_or_default(|note| format!(" Their note: {note}")))
            }
        };
        ConsentState { message, id, status, url: (status == ConsentStatus::Pending).then_some(url) }
    }

    async fn carry_out(&self, wish: Wish) -> Result<String> {
        match wish {
            Wish::EditEntry { marketplace, id, edit } => self.edit_entry(&marketplace, id, edit).await,
            Wish::Browse { holder, capabilities } => super::browser::grant(self, &holder, capabilities).await,
        }
    }
}

fn audited_as(wish: &Wish) -> &'static str {
    match wish {
        Wish::EditEntry { edit: EntryEdit::Publish { .. }, .. } => "marketplace_published",
        Wish::EditEntry { edit: EntryEdit::Remove, .. } => "marketplace_deleted_remote",
        Wish::EditEntry { edit: EntryEdit::Report, .. } => "marketplace_reported",
        Wish::EditEntry { edit: EntryEdit::SetUsage(_), .. } => "marketplace_stats_published",
        Wish::Browse { .. } => "browser_site_granted",
    }
}

fn browsing_risks(grants: &Grants) -> Vec<String> {
    let sending = grants
        .browser_sites()
        .next()
        .map(|_| "The agent can send whatever it knows to a site that it can open.".to_owned());
    let signing_in = grants
        .secret_names()
        .next()
        .map(|_| "The agent is not shown the password, but can do all that the account can.".to_owned());
    risks(grants).into_iter().chain(sending).chain(signing_in).collect()
}

fn summarize(Consent { wish, status, requested_by, requested_at, answered_by, outcome }: Consent) -> RequestSummary {
    RequestSummary { id: wish.id(), summary: wish.summary(), status, requested_by, requested_at, answered_by, outcome }
}

pub async fn list_requests(context: Context, _: ListRequests) -> Result<RequestList> {
    let mut requests: Vec<_> = context.store.read().list_entries(None).await?.into_iter().map(summarize).collect();
    requests.sort_by_key(|request| (request.status != ConsentStatus::Pending, request.requested_at));
    Ok(RequestList { requests })
}

pub async fn review_request(context: Context, ReviewRequest { id }: ReviewRequest) -> Result<RequestReview> {
    let consent: Consent = context.store.read().find_entry(Key::named(id.trim())).await?.ok_or_else(not_found)?;
    let (warnings, sections) = match &consent.wish {
        Wish::EditEntry { edit, .. } => review_edit(edit),
        Wish::Browse { capabilities, .. } => (browsing_risks(&Grants(capabilities.clone())), Vec::new()),
    };
    Ok(RequestReview { request: summarize(consent), warnings, sections })
}

pub async fn answer_request(
    context: Context,
    AnswerRequest { id, approve, note }: AnswerRequest,
) -> Result<ConsentState> {
    let (mut change, key) = (context.begin().await?, Key::named(id.trim()));
    change.lock_entry::<Consent>(key).await?;
    let pending: Consent = change.find_entry(key).await?.ok_or_else(not_found)?;
    if pending.status != ConsentStatus::Pending {
        return Err(Error::conflict(format!("That request has been answered already: it is {}.", pending.status)));
    }
    let (status, action) = if approve {
        (ConsentStatus::Approved, "request_approved")
    } else {
        (ConsentStatus::Rejected, "request_rejected")
    };
    let answered = Consent {
        status,
        answered_by: Some(context.actor.name.clone()),
        outcome: change.clean(note.as_deref()),
        ..pending.clone()
    };
    change.put_entry(key, &answered, expiry(status)).await?;
    let mut details =
        json!({ "id": key.name, "summary": pending.wish.summary(), "requested_by": pending.requested_by });
    change.commit_as(action, None, details.clone()).await?;
    if !approve {
        return Ok(context.describe(answered));
    }

    let outcome = context.carry_out(answered.wish.clone()).await;
    let mut change = context.begin().await?;
    let text = change.clean(Some(outcome.as_ref().unwrap_or_else(|error| &error.message)));
    details["outcome"] = json!(text);
    let (consent, action) = match outcome {
        Ok(_) => (Consent { status: ConsentStatus::Done, outcome: text, ..answered }, audited_as(&pending.wish)),
        Err(_) => (Consent { outcome: text, ..pending }, "request_failed"),
    };
    // What was done to the same thing before may now need doing again.
    let is_outdated =
        |other: &Consent| other.status == ConsentStatus::Done && other.wish.subject() == consent.wish.subject();
    for outdated in change.list_entries(None).await?.into_iter().filter(is_outdated) {
        change.delete_entry::<Consent>(Key::named(&outdated.wish.id())).await?;
    }
    change.put_entry(key, &consent, expiry(consent.status)).await?;
    change.commit_as(action, None, details).await?;
    outcome.map(|_| context.describe(consent))
}
