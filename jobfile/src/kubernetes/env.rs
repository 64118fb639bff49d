//! A container's variables.
//!
//! Kubernetes goes through them in order, and `$(NAME)` sees only the earlier ones. Ours have no order,
//! so what one takes from another is filled in here. The agent fills in what only it knows.

use std::collections::HashSet;

use super::{
    part::Part,
    pod::Pod,
    resources::{Resources, amount},
};
use crate::{Error, Problem, yaml::Draft};

/// The most that Linux takes for one variable.
const VARIABLE_BYTES: usize = 128 << 10;

#[derive(Clone)]
enum Piece {
    Text(String),
    Reference(String),
}

enum Source {
    Pieces(Vec<Piece>),
    Import(Draft),
}

/// In order, with the place of each.
pub(super) struct Env<'a>(Vec<(String, Source, Part<'a>)>);

impl<'a> Env<'a> {
    pub(super) fn read(
        container: &Part<'a>,
        pod: &Pod,
        resources: &Resources,
    ) -> Result<Self, Error> {
        let (mut env, variables) = (Self(Vec::new()), container.list("env")?);
        if pod.is_indexed {
            let index = Source::Pieces(pieces("$(OMEGA_TASK_INDEX)"));
            env.0.push(("JOB_COMPLETION_INDEX".into(), index, container.clone()));
        }
        let names: Vec<_> =
            variables.iter().map(|it| it.need("name")?.text()).collect::<Result<_, _>>()?;
        let mut later: HashSet<_> = names.iter().map(String::as_str).collect();
        for (name, variable) in names.iter().zip(variables) {
            later.remove(name.as_str());
            let source = match variable.get("valueFrom")? {
                Some(from) => source(&from, container, pod, resources)?,
                None => Some(env.resolve(&variable.section("value")?, &later)?),
            };
            if let Some(source) = source {
                for (_, earlier, place) in env.0.extract_if(.., |earlier| earlier.0 == *name) {
                    // What one value takes from another has been filled in.
                    if !matches!((earlier, &source), (Source::Pieces(_), Source::Pieces(_))) {
                        place.ignore_for("a later variable has the same name");
                    }
                }
                env.0.push((name.clone(), source, variable));
            }
        }
        Ok(env)
    }

    fn pieces_of(&self, name: &str) -> Option<&[Piece]> {
        self.0.iter().find_map(|(known, source, _)| match source {
            Source::Pieces(pieces) if known == name => Some(&pieces[..]),
            _ => None,
        })
    }

    fn resolve(&self, value: &Part, later: &HashSet<&str>) -> Result<Source, Error> {
        let (mut resolved, mut bytes) = (Vec::new(), 0);
        for piece in pieces(&value.text()?) {
            let filled = match &piece {
                Piece::Reference(name) => match self.pieces_of(name) {
                    Some(earlier) => earlier.to_vec(),
                    None if later.contains(name.as_str()) => {
                        vec![Piece::Text(format!("$({name})"))]
                    }
                    None => vec![piece],
                },
                Piece::Text(_) => vec![piece],
            };
            bytes += spell(&filled, false).len();
            resolved.extend(filled);
            if bytes > VARIABLE_BYTES {
                return Err(value.field.error(Problem::LongVariable));
            }
        }
        Ok(Source::Pieces(resolved))
    }

    /// A word of a probe's command, which sees only the values that are written out.
    pub(super) fn fill_in(&self, word: &str) -> String {
        let fill = |piece: Piece| match &piece {
            Piece::Reference(name) => (self.pieces_of(name))
                .filter(|pieces| pieces.iter().all(|it| matches!(it, Piece::Text(_))))
                .map_or(vec![piece], Vec::from),
            Piece::Text(_) => vec![piece],
        };
        spell(&Vec::from_iter(pieces(word).into_iter().flat_map(fill)), false)
    }

    pub(super) fn add_to(&self, process: &mut Draft, container: &Part) -> Result<(), Error> {
        let refers = |source: &Source| matches!(source, Source::Pieces(all) if all.iter().any(|it| matches!(it, Piece::Reference(_))));
        let words = [container.texts("command")?, container.texts("args")?].concat();
        let expands = self.0.iter().any(|it| refers(&it.1))
            || words.iter().any(|word| word.contains("$(") || word.contains("$$"));
        process.flag("expand", expands);
        let mut env = container.section("env")?.draft();
        for (name, source, place) in &self.0 {
            match source {
                Source::Pieces(pieces) => env.set(name, place.as_text(spell(pieces, expands))),
                Source::Import(import) => env.set(name, import.clone()),
            }
        }
        process.set("env", env);

        let mut imports = Vec::new();
        for from in container.list("envFrom")? {
            if let Some((mut import, _)) = import(&from, "configMapRef", "secretRef")? {
                import.set_some("prefix", from.copy("prefix")?);
                imports.push(import);
            }
        }
        process.list("env_from", imports);
        Ok(())
    }
}

/// The import that one of two keys names, and that key's value.
pub(super) fn import<'a>(
    owner: &Part<'a>,
    config: &str,
    secret: &str,
) -> Result<Option<(Draft, Part<'a>)>, Error> {
    for (theirs, ours) in [(config, "config"), (secret, "secret")] {
        if let Some(source) = owner.get(theirs)? {
            let (mut import, name) = (source.draft(), source.get("secretName")?);
            import.set(ours, name.map_or_else(|| source.need("name"), Ok)?.node()?);
            import.flag("optional", source.is("optional")?);
            return Ok(Some((import, source)));
        }
    }
    Ok(None)
}

fn source(
    from: &Part,
    container: &Part,
    pod: &Pod,
    resources: &Resources,
) -> Result<Option<Source>, Error> {
    if let Some((mut import, reference)) = import(from, "configMapKeyRef", "secretKeyRef")? {
        import.set("key", reference.need("key")?.node()?);
        return Ok(Some(Source::Import(import)));
    }
    let value = if let Some(field) = from.get("fieldRef")? {
        field.get("apiVersion")?;
        fact(&field.need("fieldPath")?.text()?, pod)
    } else if let Some(field) = from.get("resourceFieldRef")? {
        quantity(&field, container, resources)?.map(|it| vec![Piece::Text(it.to_string())])
    } else {
        None
    };
    if value.is_none() {
        from.ignore_for("the variable is not set");
    }
    Ok(value.map(Source::Pieces))
}

fn fact(path: &str, pod: &Pod) -> Option<Vec<Piece>> {
    let key = |map: &str| path.strip_prefix(map)?.strip_prefix("['")?.strip_suffix("']");
    let (label, annotation) = (key("metadata.labels"), key("metadata.annotations"));
    Some(pieces(match (path, label.or(annotation)) {
        ("metadata.name", _) if pod.is_alone => "$(OMEGA_JOB)",
        ("metadata.name", _) | (_, Some("statefulset.kubernetes.io/pod-name")) => {
            "$(OMEGA_JOB)-$(OMEGA_TASK_INDEX)"
        }
        ("metadata.namespace", _) => "$(OMEGA_NAMESPACE)",
        ("metadata.uid", _) => "$(OMEGA_JOB_ID)-$(OMEGA_TASK_INDEX)-$(OMEGA_ATTEMPT)",
        ("spec.nodeName", _) => "$(OMEGA_NODE)",
        ("status.hostIP" | "status.hostIPs", _) => "$(OMEGA_NODE_ADDRESS)",
        ("status.podIP" | "status.podIPs", _) => "$(OMEGA_TASK_ADDRESS)",
        (_, Some("batch.kubernetes.io/job-completion-index" | "apps.kubernetes.io/pod-index")) => {
            "$(OMEGA_TASK_INDEX)"
        }
        (_, Some("job-name" | "batch.kubernetes.io/job-name")) => "$(OMEGA_JOB)",
        (_, Some(key)) => {
            let map = if label.is_some() { &pod.labels } else { &pod.annotations };
            return Some(Vec::from_iter(map.get(key).cloned().map(Piece::Text)));
        }
        _ => return None,
    }))
}

/// A limit that is left out would be the node's size, which is not known here.
fn quantity(field: &Part, container: &Part, resources: &Resources) -> Result<Option<u64>, Error> {
    let resource = field.need("resource")?.text()?;
    let (amount_of, name) = match resource.split_once('.') {
        _ if field
            .text_of("containerName")?
            .is_some_and(|it| container.text_of("name").is_ok_and(|own| own != Some(it))) =>
        {
            return Ok(None);
        }
        Some(("limits", name)) => (resources.limits.get(name).copied(), name),
        Some(("requests", name @ ("cpu" | "memory"))) => {
            (resources.reserved().get(name).copied().or(Some(0)), name)
        }
        _ => return Ok(None),
    };
    let divisor =
        field.get("divisor")?.map(|it| amount(name, &it)).transpose()?.filter(|&it| it > 0);
    Ok(amount_of
        .map(|amount| amount.div_ceil(divisor.unwrap_or(if name == "cpu" { 1000 } else { 1 }))))
}

/// `$$` is a `$`.
fn pieces(mut text: &str) -> Vec<Piece> {
    let mut pieces = Vec::new();
    while let Some((before, after)) = text.split_once('$') {
        let reference = after.strip_prefix('(').and_then(|rest| rest.split_once(')'));
        pieces.push(Piece::Text(before.into()));
        pieces.push(reference.map_or(Piece::Text("$".into()), |it| Piece::Reference(it.0.into())));
        text = reference.map_or_else(|| after.strip_prefix('$').unwrap_or(after), |it| it.1);
    }
    pieces.push(Piece::Text(text.into()));
    pieces.retain(|piece| !matches!(piece, Piece::Text(text) if text.is_empty()));
    pieces
}

/// For text that the agent `expands`, a plain `$` is doubled.
fn spell(pieces: &[Piece], expands: bool) -> String {
    let spell = |piece: &Piece| match piece {
        Piece::Text(text) if expands => text.replace('$', "$$"),
        Piece::Text(text) => text.clone(),
        Piece::Reference(name) => format!("$({name})"),
    };
    pieces.iter().map(spell).collect()
}
