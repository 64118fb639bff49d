//! Makes an S3 client from a task's variables, and from nothing else.

use std::collections::BTreeMap;
use std::{env, fmt};

use object_store::ClientOptions;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use url::{Host, Url};

use crate::Error;
use crate::error::Context;
use crate::limits::REQUEST_TIMEOUT;

const ACCESS_KEY_ID: &str = "AWS_ACCESS_KEY_ID";
const SECRET_ACCESS_KEY: &str = "AWS_SECRET_ACCESS_KEY";
const SESSION_TOKEN: &str = "AWS_SESSION_TOKEN";
const REGION: &str = "AWS_REGION";
const ENDPOINT_URL: &str = "AWS_ENDPOINT_URL";
const ALLOW_HTTP: &str = "AWS_ALLOW_HTTP";

/// The `AWS_` variables that say how to reach S3. They are checked only when a job uses S3.
#[derive(Clone, Default)]
pub struct S3Access {
    variables: BTreeMap<&'static str, String>,
}

impl S3Access {
    /// Reads the environment of this process.
    pub fn from_env() -> Self {
        Self::from_variables(|name| Some(env::var_os(name)?.to_string_lossy().into()))
    }

    /// Asks `lookup` for each variable. One that is empty counts as unset.
    pub fn from_variables(lookup: impl Fn(&str) -> Option<String>) -> Self {
        let names =
            [ACCESS_KEY_ID, SECRET_ACCESS_KEY, SESSION_TOKEN, REGION, ENDPOINT_URL, ALLOW_HTTP];
        let set = names.into_iter().filter_map(|name| Some((name, lookup(name)?)));
        Self { variables: set.filter(|(_, value)| !value.is_empty()).collect() }
    }

    /// Sends no request.
    pub(super) fn client(&self, bucket: &str) -> Result<AmazonS3, Error> {
        // A builder that was given no key would ask a metadata address for one.
        let mut builder = AmazonS3Builder::new()
            .with_access_key_id(self.credential(ACCESS_KEY_ID)?)
            .with_secret_access_key(self.credential(SECRET_ACCESS_KEY)?)
            .with_region(self.region()?)
            .with_bucket_name(bucket);
        if let Some(token) = self.get(SESSION_TOKEN)? {
            builder = builder.with_token(token);
        }
        let mut options = ClientOptions::new().with_timeout(REQUEST_TIMEOUT);
        if let Some(endpoint) = self.endpoint()? {
            let is_plain = endpoint.scheme() == "http";
            options = options.with_allow_http(is_plain).with_no_system_certificates(is_plain);
            builder = builder.with_endpoint(endpoint);
        }
        // This fails only if the process has a provider already.
        #[allow(deprecated, reason = "unlike its successor, ring builds with only a C compiler")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        builder.with_client_options(options).build().cannot(|| format!("open s3://{bucket}"))
    }

    fn credential(&self, name: &'static str) -> Result<&str, Error> {
        self.get(name)?.ok_or(Error::NoS3Credentials(name))
    }

    fn region(&self) -> Result<&str, Error> {
        let region = self.get(REGION)?.unwrap_or("us-east-1");
        if !region.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
            return Err(Error::BadS3Variable { name: REGION, problem: "is not a region's name" });
        }
        Ok(region)
    }

    fn endpoint(&self) -> Result<Option<Url>, Error> {
        let refuse = |problem| Err(Error::BadS3Variable { name: ENDPOINT_URL, problem });
        let Some(text) = self.get(ENDPOINT_URL)? else { return Ok(None) };
        match Url::parse(text) {
            Ok(url) if url.scheme() == "http" && !is_loopback(&url) && !self.allows_http()? => {
                refuse("is plain http beyond loopback: use https, or set AWS_ALLOW_HTTP=true")
            }
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(Some(url)),
            _ => refuse("is not an http or https URL"),
        }
    }

    fn allows_http(&self) -> Result<bool, Error> {
        Ok(self.get(ALLOW_HTTP)?.is_some_and(|it| it == "1" || it.eq_ignore_ascii_case("true")))
    }

    /// The values go into headers and URLs, where the client panics on what does not belong.
    fn get(&self, name: &'static str) -> Result<Option<&str>, Error> {
        match self.variables.get(name) {
            Some(value) if !value.chars().all(|c| c.is_ascii_graphic()) => {
                let problem =
                    "holds a space, a line end or a character that is not printable ASCII";
                Err(Error::BadS3Variable { name, problem })
            }
            value => Ok(value.map(String::as_str)),
        }
    }
}

fn is_loopback(url: &Url) -> bool {
    url.host().is_some_and(|host| match host {
        Host::Domain(name) => name == "localhost",
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.is_loopback(),
    })
}

/// Shows which variables are set, and none of their values.
impl fmt::Debug for S3Access {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("S3Access").field(&self.variables.keys()).finish()
    }
}
