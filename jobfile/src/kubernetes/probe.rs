//! A probe, which becomes a check.

use std::collections::BTreeMap;

use super::{
    container::absolute,
    env::Env,
    part::Part,
    ports::{Named, Ports},
};
use crate::{
    Error, Problem,
    yaml::{Draft, Node},
};

const WAYS: [&str; 4] = ["httpGet", "tcpSocket", "grpc", "exec"];
const DEFAULT_PERIOD: &str = "10s";
const DEFAULT_FAILURES: u64 = 3;

pub(super) fn check(
    container: &Part,
    key: &str,
    env: &Env,
    named: &Named,
    ports: &mut Ports,
) -> Result<Option<Draft>, Error> {
    let probe = container.section(key)?;
    if probe.field.entries()?.is_empty() {
        return Ok(None);
    }
    for way in WAYS {
        if let Some(name) = probe.section(way)?.text_of("port")?
            && name.parse::<u32>().is_err()
            && !named.contains_key(&name)
        {
            probe.ignore_for("its container has no TCP port of that name");
            return Ok(None);
        }
    }
    let mut check = probe.draft();
    let mut port = |way: &Part| port_name(&way.need("port")?, named, ports);
    if let Some(http) = probe.get("httpGet")? {
        let path = absolute(&http.text_of("path")?.unwrap_or_default());
        check.set("http", http.section("path")?.as_text(percent_encoded(&path)));
        check.set("port", port(&http)?);
        check
            .flag("tls", http.choice("scheme", &[("HTTP", false), ("HTTPS", true)])? == Some(true));
        check.set("headers", headers(&http)?);
    } else if let Some(tcp) = probe.get("tcpSocket")? {
        check.say("tcp", true);
        check.set("port", port(&tcp)?);
    } else if let Some(grpc) = probe.get("grpc")? {
        check.say("grpc", true);
        check.set("port", port(&grpc)?);
        check.set_some("service", grpc.copy("service")?);
    } else if let Some(exec) = probe.get("exec")? {
        let words = exec.texts("command")?;
        check.set(
            "command",
            Node::list(exec.field.position(), words.iter().map(|it| exec.as_text(env.fill_in(it)))),
        );
    } else {
        return Err(probe.field.error(Problem::NoneOf(WAYS.into())));
    }
    check.set_some("delay", probe.seconds("initialDelaySeconds")?);
    check.set(
        "interval",
        probe.seconds("periodSeconds")?.unwrap_or_else(|| probe.as_text(DEFAULT_PERIOD)),
    );
    check.set_some("timeout", probe.seconds("timeoutSeconds")?);
    let count = |key| Ok::<_, Error>(probe.positive(key)?.map(|(count, part)| part.as_text(count)));
    // Our start-up checks are more patient by default.
    let usual = (key == "startupProbe").then(|| probe.as_text(DEFAULT_FAILURES));
    check.set_some("failures", count("failureThreshold")?.or(usual));
    check.set_some("successes", count("successThreshold")?);
    Ok(Some(check))
}

/// HTTP takes two headers of one name for one with both values.
fn headers(http: &Part) -> Result<Draft, Error> {
    let (mut values, mut headers) = (BTreeMap::<_, Vec<_>>::new(), http.draft());
    for header in http.list("httpHeaders")? {
        let name = header.need("name")?.text()?;
        let all = values.entry(name.clone()).or_default();
        all.push(header.section("value")?.text()?);
        headers.set(&name, header.as_text(all.join(", ")));
    }
    Ok(headers)
}

fn port_name(port: &Part, named: &Named, ports: &mut Ports) -> Result<Node, Error> {
    let name = match named.get(&port.text()?) {
        Some(name) => name.clone(),
        None => ports.name_of(port.integer()?, port),
    };
    Ok(port.as_text(name))
}

fn percent_encoded(path: &str) -> String {
    let spell = |byte: u8| {
        if byte.is_ascii_graphic() { char::from(byte).into() } else { format!("%{byte:02X}") }
    };
    path.bytes().map(spell).collect()
}
