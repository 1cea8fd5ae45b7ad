//! The original's formats, where they differ from ours.

use serde_json::{Map, Value, json};

use crate::capability::{Capability, HostPattern, NetScope};

/// A capability as the original stored it. Kinds that it lacked have only their `type` and our string.
pub fn capability_object(capability: &Capability) -> Value {
    let text = capability.to_string();
    let mut object = Map::from_iter([("type".into(), text.split([':', '+']).next().into())]);
    let mut add = |name: &str, value: Value| {
        if value != json!([]) {
            object.insert(name.into(), value);
        }
    };
    match capability {
        Capability::Net(NetScope { endpoints, methods, path, .. }) => {
            let named =
                endpoints.iter().filter(|endpoint| endpoint.host != HostPattern::Any || endpoint.port.is_some());
            let domains: Vec<String> = named.map(ToString::to_string).collect();
            add("domains", json!(domains));
            add("allowedMethods", json!(methods));
            if let Some(path) = path {
                let limits = if methods.is_empty() {
                    json!({ "pathPattern": path })
                } else {
                    json!({ "methods": methods, "pathPattern": path })
                };
                add("endpoints", domains.into_iter().map(|domain| (domain, limits.clone())).collect());
            }
        }
        Capability::Fs { mode, paths } => {
            add("mode", json!(mode));
            add("paths", json!(paths));
        }
        Capability::ChildProcess { commands, .. } => add("commands", json!(commands)),
        Capability::Env { variables } => add("variables", json!(variables)),
        _ => add("capability", text.into()),
    }
    object.into()
}
