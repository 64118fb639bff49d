//! One method for each call of the API.

use futures::Stream;
use omega_proto::{
    MAX_MESSAGE_BYTES,
    v1::{
        admin_client::AdminClient, agents_client::AgentsClient, cells_client::CellsClient,
        configs_client::ConfigsClient, jobs_client::JobsClient,
        scheduling_client::SchedulingClient, services_client::ServicesClient, *,
    },
};
use tonic::Streaming;

use crate::{Client, Error, random_id, retry::Manner};

/// `fill` lists the fields that get a random value if they are empty, so that a repeat is safe.
macro_rules! calls {
    ($($service:ident { $($manner:ident $name:ident($request:ty) -> $response:ty $(, fill $field:ident)*;)* })*) => {
        impl Client {$($(
            #[doc = concat!("Makes the call of this name. See [`", stringify!($request), "`].")]
            pub async fn $name(&self, request: $request) -> Result<$response, Error> {
                $(let request = {
                    let mut filled = request;
                    if filled.$field.is_empty() {
                        filled.$field = random_id();
                    }
                    filled
                };)*
                let request = &request;
                self.call(Manner::$manner, |transport| async move {
                    $service::new(transport).max_decoding_message_size(MAX_MESSAGE_BYTES).$name(request.to_owned()).await
                })
                .await
            }
        )*)*}
    };
}

calls! {
    JobsClient {
        Write apply(ApplyRequest) -> ApplyResponse, fill request_id;
        Write cancel_job(CancelJobRequest) -> CancelJobResponse, fill request_id;
        Write delete_job(DeleteJobRequest) -> DeleteJobResponse, fill request_id;
        Write hold_job(HoldJobRequest) -> HoldJobResponse, fill request_id;
        Read get_job(GetJobRequest) -> GetJobResponse;
        Read list_jobs(ListJobsRequest) -> ListJobsResponse;
        Read list_tasks(ListTasksRequest) -> ListTasksResponse;
        Read watch_jobs(WatchJobsRequest) -> Streaming<WatchJobsResponse>;
        Read read_logs(ReadLogsRequest) -> Streaming<ReadLogsResponse>;
        Read explain_job(ExplainJobRequest) -> ExplainJobResponse;
    }
    ServicesClient {
        Write scale_job(ScaleJobRequest) -> ReviseJobResponse, fill request_id;
        Write restart_job(RestartJobRequest) -> ReviseJobResponse, fill request_id;
        Write rollback_job(RollbackJobRequest) -> ReviseJobResponse, fill request_id;
        Read list_versions(ListVersionsRequest) -> ListVersionsResponse;
        Read list_endpoints(ListEndpointsRequest) -> ListEndpointsResponse;
        Read watch_endpoints(WatchEndpointsRequest) -> Streaming<WatchEndpointsResponse>;
        Read list_aliases(ListAliasesRequest) -> ListAliasesResponse;
        Write delete_alias(DeleteAliasRequest) -> DeleteAliasResponse, fill request_id;
    }
    ConfigsClient {
        Read get_config(GetConfigRequest) -> GetConfigResponse;
        Read list_configs(ListConfigsRequest) -> ListConfigsResponse;
        Write delete_config(DeleteConfigRequest) -> DeleteConfigResponse, fill request_id;
    }
    CellsClient {
        Read watch(WatchRequest) -> Streaming<WatchResponse>;
        Read get_status(GetStatusRequest) -> GetStatusResponse;
        Read list_nodes(ListNodesRequest) -> ListNodesResponse;
        Read read_usage(ReadUsageRequest) -> ReadUsageResponse;
        Read list_schedulers(ListSchedulersRequest) -> ListSchedulersResponse;
        Read list_members(ListMembersRequest) -> ListMembersResponse;
        Read list_quotas(ListQuotasRequest) -> ListQuotasResponse;
        Read list_events(ListEventsRequest) -> ListEventsResponse;
        Read get_conflicts(GetConflictsRequest) -> GetConflictsResponse;
    }
    SchedulingClient {
        Write register_scheduler(RegisterSchedulerRequest) -> RegisterSchedulerResponse, fill request_id;
        Read heartbeat(HeartbeatRequest) -> HeartbeatResponse;
        Write commit(CommitRequest) -> CommitResponse;
        Write resign(ResignRequest) -> ResignResponse;
    }
    AgentsClient {
        Write register_node(RegisterNodeRequest) -> RegisterNodeResponse, fill request_id;
        Write report(ReportRequest) -> ReportResponse;
    }
    AdminClient {
        Write create_token(CreateTokenRequest) -> CreateTokenResponse, fill request_id, fill secret;
        Read list_tokens(ListTokensRequest) -> ListTokensResponse;
        Write revoke_token(RevokeTokenRequest) -> RevokeTokenResponse, fill request_id;
        Write add_member(AddMemberRequest) -> AddMemberResponse, fill request_id;
        Write remove_member(RemoveMemberRequest) -> RemoveMemberResponse, fill request_id;
        Write transfer_leader(TransferLeaderRequest) -> TransferLeaderResponse;
        Read backup(BackupRequest) -> Streaming<BackupResponse>;
        Read compare_agents(CompareAgentsRequest) -> CompareAgentsResponse;
        Write resume(ResumeRequest) -> ResumeResponse, fill request_id;
        Write cordon_node(CordonNodeRequest) -> CordonNodeResponse, fill request_id;
        Write delete_node(DeleteNodeRequest) -> DeleteNodeResponse, fill request_id;
        Write delete_quota(DeleteQuotaRequest) -> DeleteQuotaResponse, fill request_id;
    }
}

macro_rules! all_pages {
    ($($name:ident: $list:ident($request:ty) -> $items:ident: $item:ty;)*) => {
        impl Client {$(
            #[doc = concat!("Gathers every page of [`Self::", stringify!($list), "`].")]
            pub async fn $name(&self, mut request: $request) -> Result<Vec<$item>, Error> {
                let mut all = Vec::new();
                loop {
                    let page = self.$list(request.clone()).await?;
                    all.extend(page.$items);
                    if page.next_page_token.is_empty() {
                        return Ok(all);
                    }
                    request.page_token = page.next_page_token;
                }
            }
        )*}
    };
}

all_pages! {
    all_jobs: list_jobs(ListJobsRequest) -> jobs: Job;
    all_tasks: list_tasks(ListTasksRequest) -> tasks: Task;
    all_nodes: list_nodes(ListNodesRequest) -> nodes: Node;
    all_configs: list_configs(ListConfigsRequest) -> configs: Config;
    all_aliases: list_aliases(ListAliasesRequest) -> aliases: AliasReach;
    all_versions: list_versions(ListVersionsRequest) -> versions: JobVersion;
    all_endpoints: list_endpoints(ListEndpointsRequest) -> endpoints: Endpoint;
    all_schedulers: list_schedulers(ListSchedulersRequest) -> schedulers: Scheduler;
    all_quotas: list_quotas(ListQuotasRequest) -> quotas: QuotaUsage;
    all_tokens: list_tokens(ListTokensRequest) -> tokens: Token;
}

impl Client {
    /// Gathers every page of [`Self::read_usage`].
    pub async fn all_usage(
        &self,
        mut request: ReadUsageRequest,
    ) -> Result<ReadUsageResponse, Error> {
        let mut all = ReadUsageResponse::default();
        loop {
            let page = self.read_usage(request.clone()).await?;
            all.nodes.extend(page.nodes);
            all.tasks.extend(page.tasks);
            if page.next_page_token.is_empty() {
                return Ok(all);
            }
            request.page_token = page.next_page_token;
        }
    }

    /// Waits until a job has ended, or a service is rolled out and healthy, or its update has
    /// failed and stopped. A name binds to its latest run when the wait begins.
    pub async fn wait_job(&self, request: WaitJobRequest) -> Result<WaitJobResponse, Error> {
        let id = self
            .get_job(GetJobRequest { job: request.job, consistency: None })
            .await?
            .job
            .map_or(0, |job| job.id);
        self.call(Manner::Wait, |transport| async move {
            let request = WaitJobRequest { job: Some(JobRef { id, ..Default::default() }) };
            JobsClient::new(transport)
                .max_decoding_message_size(MAX_MESSAGE_BYTES)
                .wait_job(request)
                .await
        })
        .await
    }

    /// Opens an agent's stream. It tries once; after a failure the next try goes to another member.
    pub async fn attach(
        &self,
        requests: impl Stream<Item = AttachRequest> + Send + 'static,
    ) -> Result<Streaming<AttachResponse>, Error> {
        self.call_once(|transport| async move {
            AgentsClient::new(transport)
                .max_decoding_message_size(MAX_MESSAGE_BYTES)
                .attach(requests)
                .await
        })
        .await
    }
}
