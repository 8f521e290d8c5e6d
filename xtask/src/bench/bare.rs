//! The bare client: the least that anything could do to get the same Jobs created.

use std::path::Path;

use anyhow::Context;
use futures::{StreamExt, TryFutureExt, TryStreamExt, future::try_join_all, stream};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use xtask::cluster;

use super::trial::{CONNECTIONS, Setup, sleep_until};

/// Encodes Jobs like the operator's and warms the connections. Returns the tick at which it will send them.
pub async fn start(setup: Setup, kubeconfig: &Path) -> anyhow::Result<Timestamp> {
    let client = cluster::connect(kubeconfig).await?;
    let now = Timestamp::from_second(Timestamp::now().as_second())?;
    let request = |index: usize, query: &str| {
        let (name, mut spec) = (format!("job-{index}"), setup.job_spec());
        let labels = json!({ "singletonjob.dev/name": name });
        (spec["podReplacementPolicy"], spec["template"]["metadata"]) = (json!("Failed"), json!({ "labels": labels }));
        let variables =
            [("NAME", name.clone()), ("SCHEDULED_TIME", now.to_string()), ("LAST_SUCCESSFUL_TICK", String::new())];
        let variables =
            variables.map(|(name, value)| json!({ "name": format!("SINGLETONJOB_{name}"), "value": value }));
        spec["template"]["spec"]["containers"][0]["env"].as_array_mut().context("no env")?.extend(variables);
        let job = json!({
            "metadata": {
                "name": format!("{name}-{}", now.as_second()),
                "labels": labels,
                "annotations": {
                    "singletonjob.dev/name": name,
                    "singletonjob.dev/scheduled-time": now,
                    "singletonjob.dev/not-after": now + SignedDuration::from_hours(1),
                },
                "finalizers": ["singletonjob.dev/record-run"],
                "ownerReferences": [{ "apiVersion": "singletonjob.dev/v1", "kind": "SingletonJob", "name": name, "uid": uuid::Uuid::new_v4().to_string(), "controller": true }],
            },
            "spec": spec,
        });
        let request = http::Request::post(format!("/apis/batch/v1/namespaces/{}/jobs{query}", setup.namespace(index)));
        anyhow::Ok(request.header("content-type", "application/json").body(job.to_string().into_bytes())?)
    };
    let [rehearsal, requests] = [(CONNECTIONS, "?dryRun=All"), (setup.jobs, "")]
        .map(|(count, query)| (0..count).map(|index| request(index, query)).collect::<Result<Vec<_>, _>>());
    try_join_all(rehearsal?.into_iter().map(|request| client.request_text(request))).await?;
    let (tick, requests) = (Timestamp::now() + SignedDuration::from_secs(3), requests?);
    tokio::spawn(async move {
        sleep_until(tick).await;
        let posts = stream::iter(requests).map(Ok);
        let posted = posts.try_for_each_concurrent(CONNECTIONS, |request| client.request_text(request).map_ok(drop));
        posted.await.unwrap_or_else(|error| eprintln!("the bare client failed: {error}"));
    });
    Ok(tick)
}
