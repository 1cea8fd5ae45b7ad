use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use url::Url;

use super::*;

fn reach(capability: &str, method: &str, url: &str) -> Option<Reach> {
    let Ok(Capability::Net(scope)) = capability.parse() else { panic!("{capability} is not a net capability") };
    scope.reach(method, &Url::parse(url).unwrap())
}

#[test]
fn strings_have_one_spelling() {
    for (written, canonical) in [
        (" net ", "net"),
        ("net:*", "net"),
        ("net:A.com., b.com:8080#get,post/v1/**", "net:a.com,b.com:8080#GET,POST/v1/**"),
        ("net:a.com#/v1/*", "net:a.com#/v1/*"),
        ("net:#GET", "net:*#GET"),
        ("net:[::1]:80+private", "net:[::1]:80+private"),
        ("net:bücher.example", "net:xn--bcher-kva.example"),
        ("net:0x7f.1", "net:127.0.0.1"),
        ("fs", "fs:read"),
        ("fs:read_write:/a/, /b/./c", "fs:read_write:/a,/b/c"),
        ("child_process:git, g++ +net", "child_process:git,g+++net"),
        ("env:A, B", "env:A,B"),
        ("secret:KEY@*.a.com:443", "secret:KEY@*.a.com:443"),
        ("sql:write:DB", "sql:write:DB"),
        ("mcp:docs#search,read", "mcp:docs#search,read"),
    ] {
        let capability = written.parse::<Capability>().unwrap();
        assert_eq!(capability.to_string(), canonical);
        assert_eq!(canonical.split(':').next(), Some(capability.kind()));
    }
}

#[test]
fn bad_strings_are_refused_with_the_fix() {
    for (written, advice) in [
        ("network", "Did you mean 'net'"),
        ("net:https://a.com", "host alone"),
        ("net:a.com:http", "not a port"),
        ("net:a.com:80:81", "not a host"),
        ("net:a.com,", "empty item"),
        ("net:a*.com", "not a host"),
        ("net:a.com#GET/x?y=1", "no query"),
        ("fs:/tmp", "fs:read:/folder"),
        ("fs:read:~/notes", "full path"),
        ("fs:read:/a/../b", "full path"),
        ("child_process:git log", "without arguments"),
        ("env:ARCHITECT_DATABASE_URL", "own settings"),
        ("secret:KEY@*", "Name the host"),
        ("sql:read:postgres://u:p@h/db", "secret that holds the URL"),
    ] {
        let error = written.parse::<Capability>().unwrap_err();
        assert!(error.contains(advice), "{written}: {error}");
    }
}

#[test]
fn requests_match_by_host_port_method_and_path() {
    let public = Some(Reach::Public);
    for (capability, method, url, expected) in [
        ("net", "PUT", "http://127.0.0.1/", public),
        ("net+private", "PUT", "http://127.0.0.1/", Some(Reach::Private)),
        ("net:127.0.0.1", "GET", "http://2130706433:81/", Some(Reach::Private)),
        ("net:localhost", "GET", "http://localhost:81/", Some(Reach::Loopback)),
        ("net:a.com", "GET", "https://A.com.:8443/x", public),
        ("net:a.com", "GET", "https://a.com@b.com/", None),
        ("net:a.com", "GET", "https://x.a.com/", None),
        ("net:*.a.com", "GET", "https://x.y.a.com/", public),
        ("net:*.a.com", "GET", "https://a.com/", None),
        ("net:*.a.com", "GET", "https://xa.com/", None),
        ("net:a.com:443", "GET", "https://a.com/", public),
        ("net:a.com:443", "GET", "http://a.com/", None),
        ("net:a.com:81#GET/v1/*", "GET", "http://a.com:81/v1/x?y=/z", public),
        ("net:a.com:81#GET/v1/*", "POST", "http://a.com:81/v1/x", None),
        ("net:a.com:81#GET/v1/*", "GET", "http://a.com:81/v1/x/y", None),
        ("net:a.com#/v1/**", "GET", "http://a.com/v1/x/y", public),
        ("net:a.com#/v1/**", "GET", "http://a.com/v1/../admin", None),
        ("net:a.com#/v1/**", "GET", "http://a.com/v1/..%2fadmin", None),
        ("net:a.com#/v1/**", "GET", "http://a.com/v1/..;/admin", None),
        ("net:a.com#/users/{id}/posts", "GET", "http://a.com/users/7/posts", public),
        ("net:a.com#/users/{id}/posts", "GET", "http://a.com/users//posts", None),
        ("net:a.com#/café/*", "GET", "http://a.com/café/1", public),
    ] {
        assert_eq!(reach(capability, method, url), expected, "{capability} {method} {url}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn what_parses_is_written_so_that_it_parses_the_same(
        text in r"(net|fs|fs:read|child_process|env|secret|tool|sql:read|mcp):([a-cG0-2é .,:#/*@\[\]{}+]|\+private|\+net){0,12}"
    ) {
        if let Ok(capability) = text.parse::<Capability>() {
            prop_assert_eq!(capability.to_string().parse::<Capability>(), Ok(capability));
        }
    }

    #[test]
    fn any_text_is_parsed_or_refused_without_panic(text in r"\PC{0,40}") {
        if let Err(error) = text.parse::<Capability>() {
            prop_assert!(error.starts_with("Invalid capability"));
        }
    }

    #[test]
    fn a_host_grant_covers_that_host_alone(granted in "[ab]{1,2}(\\.[ab]{1,2}){1,2}", asked in "[ab]{1,2}(\\.[ab]{1,2}){1,3}") {
        let url = format!("https://{asked}/");
        prop_assert_eq!(reach(&format!("net:{granted}"), "GET", &url).is_some(), asked == granted);
        prop_assert_eq!(reach(&format!("net:*.{granted}"), "GET", &url).is_some(), asked.ends_with(&format!(".{granted}")));
    }

    #[test]
    fn a_path_grant_is_never_left(path in r"(/v1|/x|/\.\.|/%2e%2e|%2f\.\.|/\.|%5c\.\.){0,6}") {
        let url = format!("https://a.com/v1/{path}");
        if reach("net:a.com#/v1/**", "GET", &url).is_some() {
            let decoded = Url::parse(&url).unwrap().path().replace("%2f", "/").replace("%5c", "/");
            let served = Url::parse(&format!("https://a.com{decoded}")).unwrap();
            prop_assert!(served.path().starts_with("/v1/"));
        }
    }
}
