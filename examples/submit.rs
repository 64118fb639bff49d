//! Submits an array, waits for it, and prints its output: `cargo run --example submit`.

use std::{error::Error, io::Write, process::ExitCode};

use omega_client::v1::{
    ApplyRequest, Document, JobRef, JobSpec, ReadLogsRequest, State, TaskSpec, WaitJobRequest,
    document::Kind,
};
use omega_client::{Client, Config};

#[tokio::main]
async fn main() -> Result<ExitCode, Box<dyn Error>> {
    let client = Client::new(Config::find(None)?)?;

    let script = "echo $((OMEGA_TASK_INDEX * OMEGA_TASK_INDEX))";
    let task =
        TaskSpec { command: ["sh", "-c", script].map(Into::into).into(), ..Default::default() };
    let spec =
        JobSpec { name: "squares".into(), tasks: Some(4), task: Some(task), ..Default::default() };
    let documents = vec![Document { kind: Some(Kind::Job(spec)), ..Default::default() }];
    let applied =
        client.apply(ApplyRequest { documents, new_run: true, ..Default::default() }).await?;

    let job = Some(JobRef { id: applied.results[0].job_id, ..Default::default() });
    let ended = client.wait_job(WaitJobRequest { job: job.clone() }).await?.job.unwrap_or_default();
    let mut logs = client.read_logs(ReadLogsRequest { job, ..Default::default() }).await?;
    while let Some(piece) = logs.message().await? {
        std::io::stdout().write_all(&piece.data)?;
    }
    Ok(if ended.state() == State::Succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
