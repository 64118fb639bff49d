//! A SeaweedFS server on loopback, which runs for as long as any test holds a bucket in it.

#![expect(clippy::unwrap_used, reason = "a failure here should fail the test")]

use std::fs::{self, File};
use std::net::TcpListener;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};
use std::{env, thread};

use futures::TryStreamExt;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::path::Path as Key;
use object_store::{ClientOptions, ObjectStore, ObjectStoreExt, PutMode, RetryConfig};
use omega_mapreduce::S3Access;
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::fixture::Fixture;

const KEY_ID: &str = "tester";
const SECRET: &str = "not-a-secret";
const PATIENCE: Duration = Duration::from_secs(180);

struct Server {
    process: Child,
    endpoint: String,
    folder: TempDir,
    /// SeaweedFS puts these in `/tmp` whatever it is told, and leaves them there.
    sockets: [String; 4],
}

impl Server {
    fn shared() -> Arc<Self> {
        static RUNNING: Mutex<Weak<Server>> = Mutex::new(Weak::new());
        let mut running = RUNNING.lock().unwrap();
        let server = running.upgrade().unwrap_or_else(|| Arc::new(Self::start()));
        *running = Arc::downgrade(&server);
        server
    }

    /// `weed server` has no check for updates: only `weed update` looks for one.
    fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let log = File::create(folder.path().join("log")).unwrap();
        let mut weed = Command::new(env::var_os("OMEGA_TEST_WEED").expect("set OMEGA_TEST_WEED"));
        weed.current_dir(&folder).stdout(log.try_clone().unwrap()).stderr(log).env_clear();
        weed.env("HOME", folder.path()).env("TMPDIR", folder.path());
        weed.env("AWS_ACCESS_KEY_ID", KEY_ID).env("AWS_SECRET_ACCESS_KEY", SECRET);
        weed.args(["server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"]);
        weed.args(["-master.telemetry=false", "-master.peers=none", "-volume.max=1000"]);
        weed.args(["-master.volumeSizeLimitMB=256", "-filer.localSocket=filer.sock"]);
        weed.args(["-s3", "-s3.port.iceberg=0", "-s3.localSocket=s3.sock"]);

        let ports = ["s3", "master", "volume", "filer"]
            .map(|part| (part, free_port(), free_port()))
            .map(|(part, http, grpc)| (part, port_of(&http), port_of(&grpc)));
        for (part, http, grpc) in ports {
            weed.args([format!("-{part}.port={http}"), format!("-{part}.port.grpc={grpc}")]);
        }
        let endpoint = format!("http://127.0.0.1:{}", ports[0].1);
        let sockets =
            ports.map(|(part, _, grpc)| format!("/tmp/seaweedfs-{part}-grpc-{grpc}.sock"));
        Self { process: weed.spawn().unwrap(), endpoint, folder, sockets }
    }

    fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
        for socket in &self.sockets {
            let _ = fs::remove_file(socket);
        }
    }
}

fn free_port() -> TcpListener {
    TcpListener::bind("127.0.0.1:0").unwrap()
}

fn port_of(listener: &TcpListener) -> u16 {
    listener.local_addr().unwrap().port()
}

/// An empty bucket of one test's own.
pub(crate) struct Bucket {
    name: String,
    client: AmazonS3,
    runtime: Runtime,
    server: Arc<Server>,
}

impl Bucket {
    pub(crate) fn new() -> Self {
        #[allow(deprecated, reason = "it is the provider that the crate itself installs")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let (name, server) = (format!("test-{:x}", rand::random::<u64>()), Server::shared());
        let client = AmazonS3Builder::new()
            .with_endpoint(&server.endpoint)
            .with_client_options(ClientOptions::new().with_allow_http(true).with_timeout(PATIENCE))
            .with_access_key_id(KEY_ID)
            .with_secret_access_key(SECRET)
            .with_bucket_name(&name)
            .with_retry(RetryConfig { max_retries: 0, ..RetryConfig::default() });
        let runtime = Runtime::new().unwrap();
        let bucket = Self { name, client: client.build().unwrap(), runtime, server };

        // The first write that succeeds creates the bucket.
        let deadline = Instant::now() + PATIENCE;
        while let Err(error) = bucket.write("ready", b"?", PutMode::Overwrite) {
            assert!(Instant::now() < deadline, "{error}\n{}", bucket.server.log());
            thread::sleep(Duration::from_millis(200));
        }
        bucket.delete("ready");
        bucket
    }

    /// A job that sorts the objects in `in` into `out`.
    pub(crate) fn fixture(&self) -> Fixture {
        let mut fixture = Fixture::new();
        (fixture.job.input, fixture.job.output) = (vec![self.url("in")], self.url("out"));
        fixture.s3 = S3Access::from_variables(|name| match name {
            "AWS_ACCESS_KEY_ID" => Some(KEY_ID.into()),
            "AWS_SECRET_ACCESS_KEY" => Some(SECRET.into()),
            "AWS_ENDPOINT_URL" => Some(self.server.endpoint.clone()),
            _ => None,
        });
        fixture
    }

    pub(crate) fn url(&self, key: &str) -> String {
        format!("s3://{}/{key}", self.name)
    }

    pub(crate) fn write(&self, key: &str, bytes: &[u8], mode: PutMode) -> object_store::Result<()> {
        let key = Key::parse(key)?;
        let put = self.client.put_opts(&key, bytes.to_vec().into(), mode.into());
        self.runtime.block_on(put).map(drop)
    }

    pub(crate) fn put(&self, key: &str, content: impl AsRef<[u8]>) {
        self.write(key, content.as_ref(), PutMode::Overwrite).unwrap();
    }

    pub(crate) fn get(&self, key: &str) -> String {
        let get = async { self.client.get(&Key::parse(key)?).await?.bytes().await };
        String::from_utf8(self.runtime.block_on(get).unwrap().into()).unwrap()
    }

    pub(crate) fn delete(&self, key: &str) {
        self.runtime.block_on(self.client.delete(&Key::parse(key).unwrap())).unwrap();
    }

    pub(crate) fn keys(&self) -> Vec<String> {
        let listing = self.client.list(None).map_ok(|object| object.location.to_string());
        let mut keys: Vec<_> = self.runtime.block_on(listing.try_collect()).unwrap();
        keys.sort();
        keys
    }
}
