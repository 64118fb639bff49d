//! What the tests need of the `omega` binary: a supervisor, an agent that can be killed, and a
//! task that starts as many threads as it may.

use std::{env, error::Error, path::Path, thread, time::Duration};

use omega_agent::{OnShutdown, Options, TaskUser};
use omega_client::{Client, Config};
use omega_proto::v1;
use tokio_util::sync::CancellationToken;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = env::args().collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[1..] {
        ["supervisor", data_dir] => omega_agent::supervise(Path::new(data_dir))?,
        ["agent", data_dir, store, on_shutdown] => {
            tokio::runtime::Runtime::new()?.block_on(async {
                let options = Options {
                    node: v1::NodeSpec { name: "node-1".into(), ..Default::default() },
                    expose_on: Vec::new(),
                    gpu_devices: Vec::new(),
                    containers: None,
                    data_dir: data_dir.into(),
                    program: env::current_exe()?,
                    task_user: TaskUser::Inherit,
                    on_shutdown: if on_shutdown == "StopTasks" {
                        OnShutdown::StopTasks
                    } else {
                        OnShutdown::LeaveTasks
                    },
                };
                let client = Client::new(Config::new(vec![store.into()], "token".into(), None))?;
                Ok::<_, Box<dyn Error>>(
                    omega_agent::run(options, client, CancellationToken::new()).await?,
                )
            })?
        }
        ["threads", most] => {
            let start = |_: &u32| thread::Builder::new().stack_size(16 << 10).spawn(sleep).is_ok();
            println!("{}", (0..most.parse()?).take_while(start).count());
        }
        _ => println!("{}", arguments.join(" ")),
    }
    Ok(())
}

fn sleep() {
    thread::sleep(Duration::from_secs(100));
}
