//! Reads the logins to registries that a secret holds.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value as Json;

use crate::driver::{Login, Value};

const DOCKER_HUB: &str = "docker.io";

/// Nothing, if the secret has none of the known forms.
pub(super) fn read(values: &[(&str, Value)]) -> Option<Vec<Login>> {
    let text = |key| str::from_utf8(&values.iter().find(|(it, _)| *it == key)?.1.bytes).ok();
    let json = |key| serde_json::from_str::<Json>(text(key)?).ok();
    let table = json(".dockerconfigjson").map(|file| file["auths"].clone());
    match table.or_else(|| json(".dockercfg")) {
        Some(table) => Some(table.as_object()?.iter().filter_map(entry).collect()),
        None => {
            let line = |key| text(key).map(|text| text.trim_end_matches(['\r', '\n']));
            Some(vec![login(line("registry")?, line("username")?, line("password")?)])
        }
    }
}

fn entry((registry, entry): (&String, &Json)) -> Option<Login> {
    if let (Some(username), Some(password)) =
        (entry["username"].as_str(), entry["password"].as_str())
    {
        return Some(login(registry, username, password));
    }
    let both = String::from_utf8(BASE64_STANDARD.decode(entry["auth"].as_str()?).ok()?).ok()?;
    both.split_once(':').map(|(username, password)| login(registry, username, password))
}

fn login(registry: &str, username: &str, password: &str) -> Login {
    let place =
        registry.split_once("://").map_or(registry, |(_, place)| place).trim_end_matches('/');
    let place = place.trim_end_matches("/v1").trim_end_matches("/v2");
    let is_hub = ["index.docker.io", "registry-1.docker.io"].contains(&place);
    Login {
        registry: if is_hub { DOCKER_HUB } else { place }.into(),
        username: username.into(),
        password: Value { bytes: password.to_owned().into(), is_secret: true },
    }
}

impl Login {
    /// The one that is meant for an image, so that no other registry sees a password.
    pub(crate) fn for_image<'a>(logins: &'a [Self], image: &str) -> Option<&'a Self> {
        let is_host = |first: &str| first.contains(['.', ':']) || first == "localhost";
        let full = match image.split_once('/') {
            Some((first, _)) if is_host(first) => image.to_owned(),
            _ => format!("{DOCKER_HUB}/{image}"),
        };
        let covers = |login: &&Self| {
            let ends = if login.registry.contains('/') { &['/', ':', '@'][..] } else { &['/'] };
            full.strip_prefix(&login.registry).is_some_and(|rest| rest.starts_with(ends))
        };
        logins.iter().filter(covers).max_by_key(|login| login.registry.len())
    }
}

#[test]
fn a_login_goes_only_to_its_own_registry() {
    let file = r#"{"auths": {
        "https://index.docker.io/v1/": {"auth": "aHViOmE6Yg=="},
        "registry.example": {"username": "all", "password": "x"},
        "registry.example/team": {"username": "team", "password": "y"},
        "helper.example": {}
    }}"#;
    let logins = read(&[(".dockerconfigjson", file.to_owned().into())]).unwrap();
    let user = |image| Login::for_image(&logins, image).map(|login| login.username.as_str());
    assert_eq!(logins[0].password.bytes, "a:b");
    assert_eq!([user("redis:7"), user("someone/app")], [Some("hub"); 2]);
    assert_eq!(user("registry.example/team/app:1"), Some("team"));
    assert_eq!(user("registry.example/teams/app"), Some("all"));
    let strangers = ["registry.example.org/app", "registry.example:5000/app", "helper.example/app"];
    assert_eq!(strangers.map(user), [None; 3]);
    assert_eq!(read(&[("password", "x".to_owned().into())]), None);
}
