//! `ARCHITECT_OIDC_ROLES`, as in `admin=group:platform,viewer=*`.

use std::str::FromStr;

use architect_model::actor::Role;

#[derive(Clone)]
pub struct RoleRules(Vec<(Role, Holder)>);

#[derive(Clone)]
enum Holder {
    Anyone,
    Group(String),
    Email(String),
    Subject(String),
}

impl FromStr for RoleRules {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = |rule: &str| {
            let form = || format!("'{rule}' is not ROLE=group:NAME, ROLE=email:ADDRESS, ROLE=sub:ID or ROLE=*");
            let (role, holder) = rule.split_once('=').ok_or_else(form)?;
            let holder = match holder.trim().split_once(':').map(|(kind, name)| (kind, name.trim().to_owned())) {
                None if holder.trim() == "*" => Holder::Anyone,
                Some((_, name)) if name.is_empty() => return Err(form()),
                Some(("group", name)) => Holder::Group(name),
                Some(("email", name)) => Holder::Email(name),
                Some(("sub", name)) => Holder::Subject(name),
                _ => return Err(form()),
            };
            Ok((role.trim().parse()?, holder))
        };
        text.split([',', '\n'])
            .map(str::trim)
            .filter(|rule| !rule.is_empty())
            .map(parse)
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

impl RoleRules {
    /// The highest that any rule gives.
    pub fn role_of(&self, subject: &str, verified_email: Option<&str>, groups: &[&str]) -> Option<Role> {
        let applies = |holder: &Holder| match holder {
            Holder::Anyone => true,
            Holder::Group(name) => groups.contains(&name.as_str()),
            Holder::Email(address) => verified_email.is_some_and(|email| email.eq_ignore_ascii_case(address)),
            Holder::Subject(id) => id == subject,
        };
        self.0.iter().filter(|(_, holder)| applies(holder)).map(|(role, _)| *role).max_by_key(|role| *role as u8)
    }
}
