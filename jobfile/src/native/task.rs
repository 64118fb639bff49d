//! Reads what each task of a job runs and needs.

use omega_proto::v1::{JobType, Limits, Port, Resources, TaskSpec};

use super::{
    Reader,
    container::sandbox,
    imports::plain_env,
    record::{Record, parsed, unless_empty},
};
use crate::{
    Error, Problem,
    parse::{count, cpu, duration_ms, memory, set_resource, small_count},
    yaml::{Field, Value},
};

impl Reader<'_> {
    pub(super) fn task(&self, job: &Record, job_type: JobType) -> Result<TaskSpec, Error> {
        let workdir = match job.optional("workdir", |field| self.workdir(field))? {
            None if job_type == JobType::Mapreduce => {
                self.file.folder.path(".").map_err(|problem| job.error(problem))?
            }
            workdir => workdir.unwrap_or_default(),
        };
        Ok(TaskSpec {
            command: job.get("command", |field| self.command(field))?,
            env: plain_env(job)?,
            workdir,
            resources: job.optional("resources", |field| resources(&self.settings(field)?))?,
            limits: job.optional("limits", |field| self.task_limits(field))?,
            ports: job.get("ports", |field| self.ports(field))?,
            stop_grace_ms: job.optional("stop_grace", parsed(duration_ms))?,
            stop_delay_ms: job.optional("stop_delay", parsed(duration_ms))?,
            health: unless_empty(self.health(job)?),
            imports: self.imports(job)?,
            processes: self.processes(job)?,
            container: self.container(job)?.map(Box::new),
            sandbox: sandbox(job)?.map(Box::new),
        })
    }

    pub(super) fn workdir(&self, field: &Field) -> Result<String, Error> {
        if self.is_contained.get() { field.filled_text() } else { self.path(field) }
    }

    pub(super) fn task_limits(&self, field: &Field) -> Result<Limits, Error> {
        let limits = self.record(field, &["cpu", "memory", "processes"])?;
        Ok(Limits {
            cpu_millis: limits.optional("cpu", parsed(cpu))?,
            memory_bytes: limits.optional("memory", parsed(memory))?,
            processes: limits.optional("processes", parsed(count))?,
        })
    }

    /// A list is executed directly, and a string goes to the shell.
    pub(super) fn command(&self, field: &Field) -> Result<Vec<String>, Error> {
        if !matches!(field.value(), Value::List(_)) {
            return Ok(vec!["sh".into(), "-c".into(), field.filled_text()?]);
        }
        let mut words = field.each(Field::text)?;
        if let Some(program) =
            words.first_mut().filter(|word| word.starts_with("./") || word.starts_with("../"))
            && !self.is_contained.get()
        {
            *program = self.file.folder.path(program).map_err(|problem| field.error(problem))?;
        }
        Ok(words)
    }

    /// `[http]` lets the cell pick the number, `{http: 8080}` gives it, and a list may mix the two.
    fn ports(&self, field: &Field) -> Result<Vec<Port>, Error> {
        let mut ports = Vec::new();
        for item in field.items() {
            if matches!(item.value(), Value::Map(_)) {
                for (name, number) in item.entries()? {
                    ports.push(Port { name: name.to_owned(), ..self.port_numbers(&number)? });
                }
            } else {
                ports.push(Port { name: port_name(&item)?, ..Port::default() });
            }
        }
        Ok(ports)
    }

    /// One number is the one that the task listens on, which for a container is not the node's.
    fn port_numbers(&self, field: &Field) -> Result<Port, Error> {
        let (number, container_port) = match (field.value(), self.is_contained.get()) {
            (Value::Map(_), true) => {
                let both = self.record(field, &["container", "host"])?;
                (
                    both.get("host", parsed(small_count))?,
                    both.get("container", parsed(small_count))?,
                )
            }
            (_, true) => (0, field.parse(small_count)?),
            (_, false) => (field.parse(small_count)?, 0),
        };
        Ok(Port { name: String::new(), number, container_port })
    }
}

pub(super) fn resources(entries: &[(&str, Field)]) -> Result<Resources, Error> {
    let mut resources = Resources::default();
    for (name, field) in entries {
        if matches!(field.value(), Value::Map(_)) {
            return Err(field.not("a quantity, as in `{cpu: 250m, memory: 128Mi}`"));
        }
        field.parse(|quantity| set_resource(&mut resources, name, quantity))?;
    }
    Ok(resources)
}

/// `ports: [8080]` would otherwise be a port named 8080, with some other number.
fn port_name(field: &Field) -> Result<String, Error> {
    let name = field.filled_text()?;
    if name.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(field.error(Problem::UnnamedPort(name)));
    }
    Ok(name)
}
