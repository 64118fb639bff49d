//! A pod's volumes, and where its containers mount them.

use std::collections::{BTreeMap, HashMap};

use super::{container::absolute, env::import, part::Part, pod::Pod};
use crate::{
    Error, Problem,
    yaml::{Draft, Node},
};

pub(super) const LOST: &str = "the volume starts empty, and is lost whenever its task restarts";
const READABLE: u32 = 0o444;

pub(super) struct Volumes<'a> {
    pod: &'a Pod<'a>,
    /// One that nothing mounts is not looked into.
    declared: HashMap<String, Part<'a>>,
    /// The job's `volumes`.
    pub contents: Draft,
}

impl<'a> Volumes<'a> {
    pub(super) fn new(pod: &'a Pod<'a>) -> Result<Self, Error> {
        let named =
            pod.spec.list("volumes")?.into_iter().map(|it| Ok((it.need("name")?.text()?, it)));
        let declared = named.collect::<Result<_, Error>>()?;
        Ok(Self { pod, declared, contents: pod.spec.section("volumes")?.draft() })
    }

    pub(super) fn mounts(&mut self, container: &Part) -> Result<Draft, Error> {
        let mut mounts = container.section("volumeMounts")?.draft();
        for mount in container.list("volumeMounts")? {
            let path = absolute(&mount.need("mountPath")?.text()?);
            mounts.set(&path, self.mount(&mount)?);
            mount.only("mountPropagation", &["None"])?;
            if let Some(expression) = mount.get("subPathExpr")? {
                expression.endangers("the whole volume is mounted");
            }
        }
        for device in container.list("volumeDevices")? {
            device.endangers("the container gets no device");
        }
        Ok(mounts)
    }

    fn mount(&mut self, mount: &Part) -> Result<Draft, Error> {
        let (mut draft, name) = (mount.draft(), mount.need("name")?);
        let volume = match self.declared.get(&name.text()?) {
            _ if self.pod.claims.contains(&name.text()?) => None,
            Some(volume) => Some(volume.clone()),
            None => {
                return Err(name.field.error(Problem::NoVolume(name.text()?)));
            }
        };
        let sub_path =
            mount.get("subPath")?.map(|it| Ok::<_, Error>((tidy(&it.text()?), it))).transpose()?;
        let sub_path = sub_path.filter(|it| !it.0.is_empty());
        let mut is_read_only = mount.is("readOnly")?;
        if let Some(host) = volume.as_ref().map(|it| it.get("hostPath")).transpose()?.flatten() {
            let (path, kind) = (host.need("path")?, host.text_of("type")?);
            let within = sub_path.map(|it| format!("/{}", it.0)).unwrap_or_default();
            draft.set("host", path.as_text(absolute(&path.text()?) + &within));
            draft.flag("create", kind.is_none_or(|kind| kind == "DirectoryOrCreate"));
            host.only(
                "type",
                &["Directory", "DirectoryOrCreate", "File", "Socket", "CharDevice", "BlockDevice"],
            )?;
        } else {
            draft.set("volume", name.node()?);
            draft.set_some("sub_path", sub_path.map(|(path, part)| part.as_text(path)));
            if let Some(volume) = volume {
                is_read_only |= self.fill(&name.text()?, &volume)?;
            }
        }
        draft.flag("read_only", is_read_only);
        Ok(draft)
    }

    /// Answers whether Kubernetes would keep containers from writing to it.
    fn fill(&mut self, name: &str, volume: &Part) -> Result<bool, Error> {
        let mut files = BTreeMap::<_, Vec<_>>::new();
        let projected = volume.get("projected")?;
        let sources =
            projected.as_ref().map_or(Ok(vec![volume.clone()]), |it| it.list("sources"))?;
        for source in sources {
            if let Some((import, source)) = import(&source, "configMap", "secret")? {
                let mode = projected.as_ref().unwrap_or(&source).number("defaultMode")?;
                self.files(&import, &source, mode)?
                    .into_iter()
                    .for_each(|(path, it)| files.entry(path).or_default().push(it));
            }
        }
        let is_filled = projected.is_some() || !files.is_empty();
        let mut content = volume.draft();
        for (path, mut imports) in files {
            let one = if imports.len() == 1 { imports.pop() } else { None };
            content.set(&path, one.unwrap_or_else(|| Node::list(content.position(), imports)));
        }
        self.contents.set(name, content);
        for (key, source) in volume
            .field
            .entries()?
            .into_iter()
            .filter_map(|(key, _)| Some((key, volume.get(key).ok()??)))
        {
            match key {
                "name" | "configMap" | "secret" | "projected" | "emptyDir" => {}
                "downwardAPI" | "ephemeral" => source.ignore_for("the volume is an empty folder"),
                _ => source.endangers(LOST),
            }
        }
        Ok(is_filled)
    }

    /// The imports of one config or secret, by their paths in the volume.
    fn files(
        &self,
        import: &Draft,
        source: &Part,
        default_mode: Option<u32>,
    ) -> Result<Vec<(String, Node)>, Error> {
        // Kubernetes would give the files to that group. Here only the pod's own containers see them.
        let has_group = self.pod.spec.section("securityContext")?.get("fsGroup")?.is_some();
        let with_mode = |mut import: Draft, mode: Option<u32>| {
            if let Some(mode) = mode.or(default_mode) {
                import
                    .say("mode", format!("{:04o}", if has_group { mode | READABLE } else { mode }));
            }
            Node::from(import)
        };
        let items = source.list("items")?;
        if items.is_empty() {
            return Ok(vec![(".".into(), with_mode(import.clone(), None))]);
        }
        let file = |item: &Part| {
            let mut import = import.clone();
            import.set("key", item.need("key")?.node()?);
            Ok((tidy(&item.need("path")?.text()?), with_mode(import, item.number("mode")?)))
        };
        items.iter().map(file).collect()
    }
}

/// A relative path without its empty parts and dots.
fn tidy(path: &str) -> String {
    Vec::from_iter(path.split('/').filter(|part| !matches!(*part, "" | "."))).join("/")
}
