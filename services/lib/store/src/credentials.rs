//! Tokens, sign-in links and browser sessions, each known only by its hash.

use architect_model::actor::{Actor, Role};
use architect_model::time::Timestamp;

use crate::sql::Row;
use crate::{Queries, Result};

#[derive(Debug, Clone)]
pub struct TokenRow {
    pub name: String,
    pub role: Role,
    pub persona: Option<String>,
    pub active_persona: Option<String>,
    pub created_by: String,
    pub created_at: Timestamp,
}

#[derive(Debug, Clone, Copy)]
pub enum SignInKind {
    Link,
    Session,
}

impl SignInKind {
    fn name(self) -> &'static str {
        match self {
            Self::Link => "link",
            Self::Session => "session",
        }
    }
}

#[derive(Debug, Clone)]
pub struct SignIn {
    pub actor: Actor,
    /// The token that it was made from, if any.
    pub token_name: Option<String>,
}

fn read_token(row: Row) -> Result<TokenRow> {
    Ok(TokenRow {
        name: row.get("name")?,
        role: row.word("role")?,
        persona: row.get("persona")?,
        active_persona: row.get("active_persona")?,
        created_by: row.get("created_by")?,
        created_at: row.time("created_at")?,
    })
}

impl Queries {
    /// False if the name is taken.
    pub async fn insert_token(&mut self, token: &TokenRow, hash: &str) -> Result<bool> {
        let sql =
            "INSERT INTO tokens (name, hash, role, created_by, created_at, persona) VALUES ($1, $2, $3, $4, $5, $6)
                   ON CONFLICT (name) DO NOTHING";
        Ok(self
            .execute(
                sql,
                args![&token.name, hash, token.role.as_str(), &token.created_by, token.created_at, &token.persona],
            )
            .await?
            == 1)
    }

    pub async fn find_token(&mut self, hash: &str) -> Result<Option<TokenRow>> {
        self.by_key("SELECT * FROM tokens WHERE hash = $1", args![hash], read_token).await
    }

    pub async fn list_tokens(&mut self) -> Result<Vec<TokenRow>> {
        self.all("SELECT * FROM tokens ORDER BY created_at", &[], read_token).await
    }

    pub async fn set_active_persona(&mut self, token_name: &str, persona: Option<&str>) -> Result<()> {
        self.execute("UPDATE tokens SET active_persona = $2 WHERE name = $1", args![token_name, persona])
            .await
            .map(drop)
    }

    pub async fn delete_token(&mut self, name: &str) -> Result<bool> {
        Ok(self.execute("DELETE FROM tokens WHERE name = $1", args![name]).await? == 1)
    }

    pub async fn insert_sign_in(
        &mut self,
        kind: SignInKind,
        hash: &str,
        sign_in: &SignIn,
        expires_at: Timestamp,
    ) -> Result<()> {
        self.execute("DELETE FROM sign_ins WHERE expires_at <= $1", args![Timestamp::now()]).await?;
        let SignIn { actor, token_name } = sign_in;
        let sql =
            "INSERT INTO sign_ins (hash, kind, actor, role, token_name, expires_at) VALUES ($1, $2, $3, $4, $5, $6)";
        self.execute(sql, args![hash, kind.name(), &actor.name, actor.role.as_str(), token_name, expires_at])
            .await
            .map(drop)
    }

    pub async fn find_sign_in(&mut self, kind: SignInKind, hash: &str) -> Result<Option<SignIn>> {
        let sql = "SELECT s.*, t.persona FROM sign_ins s LEFT JOIN tokens t ON t.name = s.token_name
                   WHERE s.hash = $1 AND s.kind = $2 AND s.expires_at > $3";
        let read = |row: Row| {
            Ok(SignIn {
                actor: Actor {
                    personas: Vec::from_iter(row.get::<Option<String>>("persona")?),
                    ..Actor::new(row.get::<String>("actor")?, row.word("role")?)
                },
                token_name: row.get("token_name")?,
            })
        };
        self.by_key(sql, args![hash, kind.name(), Timestamp::now()], read).await
    }

    pub async fn delete_sign_in(&mut self, hash: &str) -> Result<bool> {
        Ok(self.execute("DELETE FROM sign_ins WHERE hash = $1", args![hash]).await? == 1)
    }
}
