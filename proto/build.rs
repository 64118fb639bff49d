//! Generates the Rust code from the protocol files, with no need for `protoc`.

use std::{env, error::Error, fs, path::PathBuf};

use prost::Message;
use prost_types::{FileDescriptorSet, field_descriptor_proto::Type};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=omega");
    let public = files_in("omega/v1")?;
    let descriptor = protox::compile(&public, ["."])?.encode_to_vec();
    fs::write(PathBuf::from(env::var("OUT_DIR")?).join("omega.v1.bin"), descriptor)?;

    let mut all = protox::compile([public, files_in("omega/internal")?].concat(), ["."])?;
    keep_changes_encoded(&mut all)?;
    let grpc = env::var_os("CARGO_FEATURE_GRPC").is_some();
    tonic_prost_build::configure()
        .build_client(grpc)
        .build_server(grpc)
        .btree_map(".")
        .bytes(".")
        .boxed(".omega.v1.TaskSpec.container")
        .boxed(".omega.v1.TaskSpec.sandbox")
        .boxed(".omega.v1.NodeSpec.containers")
        .compile_fds(all)?;
    Ok(())
}

fn files_in(folder: &str) -> std::io::Result<Vec<PathBuf>> {
    let mut files = fs::read_dir(folder)?
        .map(|entry| Ok(entry?.path()))
        .collect::<std::io::Result<Vec<_>>>()?;
    files.sort();
    Ok(files)
}

/// On the wire a message and its bytes are the same. With `WatchResponse.changes` as bytes in
/// Rust, the store encodes a change once for all its watchers.
fn keep_changes_encoded(set: &mut FileDescriptorSet) -> Result<(), &'static str> {
    let field = (set.file.iter_mut().flat_map(|file| &mut file.message_type))
        .filter(|message| message.name() == "WatchResponse")
        .flat_map(|message| &mut message.field)
        .find(|field| field.name() == "changes")
        .ok_or("WatchResponse.changes is missing")?;
    field.set_type(Type::Bytes);
    field.type_name = None;
    Ok(())
}
