//! The original's formats, where they differ from ours.

use serde_json::{Map, Value, json};

use crate::capability::{Capability, HostPattern, NetScope};

/// A capability as the original stored it. Kinds that it lacked have only their `type` and our string.
pub fn capability_object(capability: &Capability) -> Value {
    let mut object = Map::from_iter([("type".into(), capability.kind().into())]);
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
        _ => add("capability", json!(capability)),
    }
    object.into()
}

/// The strings for a capability that the original stored. It has limits for each host, so there can be several.
pub fn capability_strings(object: &Value) -> Result<Vec<String>, String> {
    let unreadable = || format!("This is not a capability: {}.", crate::shorten(&object.to_string(), 200));
    // The original had no such flags, so none of its words may turn into one.
    let has_flag = |text: &str| ["+net", "+private"].iter().any(|flag| text.trim_end().ends_with(flag));
    // A list that cannot be read must not become an empty one, which allows everything.
    let words = |list: &Value| match list {
        Value::Null => Ok(Vec::new()),
        list => serde_json::from_value::<Vec<String>>(list.clone())
            .ok()
            .filter(|words| !words.iter().any(|word| word.trim().is_empty() || word.contains(',') || has_flag(word)))
            .ok_or_else(unreadable),
    };
    let scoped = |kind: &str, list: &Value| Ok(vec![format!("{kind}:{}", words(list)?.join(","))]);
    match object["type"].as_str() {
        Some("net") => {
            let (domains, mut groups) = (words(&object["domains"])?, Vec::<(String, Vec<&str>)>::new());
            for domain in domains.iter().map(String::as_str).chain(domains.is_empty().then_some("")) {
                let own = &object["endpoints"][domain];
                let methods = words(own.get("methods").unwrap_or(&object["allowedMethods"]))?.join(",");
                let limits = methods + own["pathPattern"].as_str().unwrap_or_default();
                if has_flag(&limits) {
                    return Err(unreadable());
                }
                match groups.iter_mut().find(|(other, _)| *other == limits) {
                    Some((_, domains)) => domains.push(domain),
                    None => groups.push((limits, vec![domain])),
                }
            }
            Ok(groups.iter().map(|(limits, domains)| format!("net:{}#{limits}", domains.join(","))).collect())
        }
        Some("fs") => scoped(&format!("fs:{}", object["mode"].as_str().unwrap_or("read")), &object["paths"]),
        Some("child_process") => scoped("child_process", &object["commands"]),
        Some("env") => scoped("env", &object["variables"]),
        _ => object.as_str().or(object["capability"].as_str()).map(|text| vec![text.into()]).ok_or_else(unreadable),
    }
}
