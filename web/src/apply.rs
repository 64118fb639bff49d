//! Takes the text of a job file.

use axum::{
    body::{Bytes, to_bytes},
    extract::{Request, State},
    http::request::Parts,
};
use omega_jobfile::{Declarations, Source};
use omega_proto::{
    MAX_MESSAGE_BYTES,
    v1::{ApplyRequest, Document, Error, ListMembersRequest, Reason},
};
use omega_views::{
    applied::Applied,
    form::{Json, lines},
};
use serde_json::json;
use tokio::sync::Semaphore;

use crate::{
    Handler,
    answer::{Answer, Refusal, answer},
    call::{Call, LOCAL, discard},
};

/// A large file takes a core and many times its size in memory, which the member needs too.
static READERS: Semaphore = Semaphore::const_new(1);

const ONE_LINE: &str = "\nThe body is one line. Send a file with `curl --data-binary @FILE`, since `-d` joins its lines";

struct Order {
    call: Call,
    request: ApplyRequest,
    namespace: String,
    force: bool,
    revision: u64,
}

/// Checks the parameters and the token, so that no stranger's body is kept or parsed.
async fn admit(parts: &mut Parts, api: &Handler) -> Result<Order, Refusal> {
    let mut call = Call::new(parts, api).await?;
    let (namespace, force) = (call.text("namespace"), call.flag("force")?);
    let request = ApplyRequest {
        request_id: call.text("request_id"),
        dry_run: call.flag("dry_run")?,
        new_run: call.flag("new_run")?,
        ..Default::default()
    };
    let store = call.cells()?.list_members(ListMembersRequest { consistency: LOCAL }).await?;
    Ok(Order { call, request, namespace, force, revision: store.get_ref().revision })
}

pub(crate) async fn apply(State(api): State<Handler>, sent: Request) -> Answer {
    let (mut parts, body) = sent.into_parts();
    let Order { call, mut request, namespace, force, revision } =
        match admit(&mut parts, &api).await {
            Ok(order) => order,
            Err(refusal) => {
                discard(body).await;
                return Err(refusal);
            }
        };
    let text = to_bytes(body, MAX_MESSAGE_BYTES).await.map_err(|_| {
        let mib = MAX_MESSAGE_BYTES >> 20;
        Error::new(Reason::TooLarge, format!("the body is over {mib} MiB, or was cut short"))
    })?;
    let declarations;
    (declarations, request.documents) = read(namespace, text).await?;

    let omissions = declarations.omissions();
    let hazards = lines(omissions.iter().filter(|omission| omission.is_hazard));
    if !hazards.is_empty() && !force {
        let advice =
            "Nothing was applied, as that would endanger data or safety; force=true goes ahead";
        return Err(Refusal::invalid("", format!("{hazards}\n{advice}")));
    }
    let ignored = Vec::from_iter(omissions.iter().map(ToString::to_string));
    if request.documents.is_empty() {
        return answer(json!({"revision": revision, "results": [], "ignored": ignored}));
    }
    let response = call.jobs()?.apply(request.clone()).await.map_err(|status| {
        let error = Error::from(status);
        match declarations.locate(&error.field) {
            Some(_) => Error::new(error.reason(), declarations.explain(error).to_string()),
            None => error,
        }
    })?;
    let (revision, results) =
        (response.get_ref().revision, Applied::all(&request, response.into_inner()));
    answer(json!({"revision": revision, "results": results.json(), "ignored": ignored}))
}

async fn read(namespace: String, text: Bytes) -> Result<(Declarations, Vec<Document>), Refusal> {
    let turn = READERS.acquire().await;
    let reading = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        let hint = if text.contains(&b'\n') { "" } else { ONE_LINE };
        let invalid = |error| Refusal::invalid("", format!("{error}{hint}"));
        let source = Source::bytes("<body>", text, "/");
        let declarations = omega_jobfile::read_for(&namespace, [source]).map_err(invalid)?;
        let documents = declarations.documents_in(&namespace).map_err(invalid)?;
        Ok((declarations, documents))
    });
    reading.await.map_err(|error| Error::new(Reason::Internal, error.to_string()))?
}
