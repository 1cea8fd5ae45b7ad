//! Requests to one repository's GitHub, with errors that say what to do.

use std::time::Duration;

use architect_api::{Error, ErrorCode, Result};
use architect_model::limits::MARKETPLACE_BYTES;
use architect_model::sharing::Repository;
use architect_model::shorten;
use architect_model::time::Timestamp;
use http::{HeaderMap, Method, Request, StatusCode, header, request};
use http_body_util::{BodyExt, Limited};
use octocrab::Octocrab;
use serde_json::Value;

const PATIENCE: Duration = Duration::from_secs(20);
const JSON: &str = "application/vnd.github+json";

/// Octocrab is built without its retries, which would repeat writes, and without following redirects.
pub struct GitHub<'a> {
    client: Octocrab,
    repository: &'a Repository,
}

pub struct Answer {
    pub status: StatusCode,
    headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Answer {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub fn message(&self) -> String {
        let json = self.json();
        let parts = [&json["message"], &json["errors"][0]["message"]].map(|part| part.as_str().unwrap_or_default());
        shorten(parts.join(" ").trim(), 300)
    }
}

impl<'a> GitHub<'a> {
    pub fn new(repository: &'a Repository, token: Option<&str>) -> Result<Self> {
        let token = token.map(str::trim);
        if token.is_some_and(|token| !token.bytes().all(|byte| byte.is_ascii_graphic())) {
            return Err(Error::forbidden(format!(
                "The secret {} is not a token. Enter it again.",
                repository.token_name()
            )));
        }
        let builder =
            Octocrab::builder().base_uri(&repository.api).and_then(|builder| builder.upload_uri(&repository.api));
        let client = builder.and_then(|builder| {
            token.into_iter().fold(builder, |builder, token| builder.personal_token(token)).build()
        });
        Ok(Self { client: client.map_err(|error| Error::unavailable(root_cause(&error)))?, repository })
    }

    pub async fn get(&self, path: &str) -> Result<Answer> {
        self.get_as(path, JSON, None).await
    }

    /// A read changes nothing, so it is tried once more.
    pub async fn get_as(&self, path: &str, accept: &str, etag: Option<&str>) -> Result<Answer> {
        let request = || {
            let request = Request::get(path).header(header::ACCEPT, accept);
            etag.into_iter().fold(request, |request, etag| request.header(header::IF_NONE_MATCH, etag))
        };
        match self.send(request(), None).await {
            Ok(answer) if !answer.status.is_server_error() => Ok(answer),
            _ => {
                tokio::time::sleep(Duration::from_millis(300)).await;
                self.send(request(), None).await
            }
        }
    }

    pub async fn read(&self, path: &str) -> Result<Value> {
        let answer = self.get(path).await?;
        self.check(&answer).map(|()| answer.json())
    }

    /// Sent once, whatever happens.
    pub async fn try_write(&self, method: Method, path: &str, body: &Value) -> Result<Answer> {
        let sent =
            self.send(Request::builder().method(method).uri(path).header(header::ACCEPT, JSON), Some(body)).await;
        let unsure = |cause: String| {
            Error::unavailable(format!(
                "{cause} The write was not repeated, and may have been made. Look at the repository before you try again."
            ))
        };
        match sent {
            Ok(answer) if answer.status.is_server_error() => {
                Err(unsure(format!("GitHub failed with {}.", answer.status)))
            }
            sent => sent.map_err(|error| unsure(error.message)),
        }
    }

    pub async fn write(&self, method: Method, path: &str, body: &Value) -> Result<Value> {
        let answer = self.try_write(method, path, body).await?;
        self.check(&answer).map(|()| answer.json())
    }

    async fn send(&self, request: request::Builder, body: Option<&Value>) -> Result<Answer> {
        let exchange = async {
            let (head, body) = self.client.execute(self.client.build_request(request, body)?).await?.into_parts();
            let body = Limited::new(body, MARKETPLACE_BYTES).collect().await?.to_bytes().into();
            Ok::<_, Box<dyn std::error::Error + Send + Sync>>(Answer {
                status: head.status,
                headers: head.headers,
                body,
            })
        };
        let answer =
            tokio::time::timeout(PATIENCE, exchange).await.unwrap_or_else(|_| Err("it did not answer in time".into()));
        answer.map_err(|error| {
            Error::unavailable(format!("{} could not be reached: {}.", self.repository.name, root_cause(&*error)))
        })
    }

    /// An error unless the request succeeded.
    pub fn check(&self, answer: &Answer) -> Result<()> {
        let (name, secret, said) = (&self.repository.name, self.repository.token_name(), answer.message());
        let is_limited = answer.header("x-ratelimit-remaining") == Some("0")
            || answer.header("retry-after").is_some()
            || said.to_lowercase().contains("rate limit");
        Err(match answer.status.as_u16() {
            200..300 => return Ok(()),
            status @ (403 | 429) if is_limited || status == 429 => {
                let number = |header| answer.header(header)?.parse::<i64>().ok();
                let reset = || Some(number("x-ratelimit-reset")? - Timestamp::now().0 / 1000);
                let seconds = number("retry-after").or_else(reset).unwrap_or(60).max(1);
                Error::new(
                    ErrorCode::TooMany,
                    format!(
                        "GitHub's rate limit for {name} is used up. Try again in {seconds} s. A token in the \
                         secret {secret} has a higher limit than none."
                    ),
                )
            }
            401 => Error::forbidden(format!(
                "GitHub refused the token in the secret {secret}. It may have expired: ask for a new one with \
                 request_secret."
            )),
            403 => Error::forbidden(format!(
                "The token in the secret {secret} lacks a right on {name}. Publishing needs to write contents and \
                 pull requests, and to fork. GitHub said: {said}"
            )),
            404 => Error::not_found(format!(
                "{name} was not found. Check ARCHITECT_MARKETPLACES. If it is private, the secret {secret} needs a \
                 token with access to it."
            )),
            _ if answer.status.is_redirection() => {
                Error::not_found(format!("{name} has moved. Put its new name in ARCHITECT_MARKETPLACES."))
            }
            500.. => Error::unavailable(format!("GitHub failed with {} on {name}. Try again later.", answer.status)),
            _ => Error::conflict(format!("GitHub answered {} on {name}: {said}", answer.status)),
        })
    }
}

/// The outer messages leave it out, and Octocrab's go on with a backtrace.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let root = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    root.to_string().lines().next().unwrap_or_default().into()
}
