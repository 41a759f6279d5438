//! Usage by day, agent and model.

use serde_json::json;

use crate::harness::Stage;
use crate::harness::wire::{INPUT_TOKENS, OUTPUT_TOKENS, Way, says, user};

#[tokio::test]
async fn usage_sums_the_calls_of_one_tenant() {
    let stage = Stage::shared().await;
    for way in Way::all().filter(|way| way.format.name() != "responses") {
        stage.tenant.trace_of(&stage.call(way, &user("Hello"), &says("Hi")).await).await;
    }
    let usage = async |query: &str| stage.tenant.reviewer.get(&format!("/usage?{query}")).await;
    let rows = usage("by=agent,model&from=24h").await.ok().json();
    let row = rows["items"].as_array().unwrap().iter().find(|row| row["model"] == "gpt-test").unwrap().clone();
    assert_eq!([&row["agent"], &row["day"], &row["calls"]], [&json!("bot"), &json!(null), &json!(2)]);
    assert!(row["input_tokens"] == 2 * INPUT_TOKENS && row["output_tokens"] == 2 * OUTPUT_TOKENS, "{row}");
    assert!(row["decisions"]["allowed"] == 2 && row["unpriced_calls"] == 2, "{row}");

    let first = usage("by=agent,model&limit=1").await.ok();
    let second = usage(&format!("by=agent,model&limit=1&cursor={}", first.string("next_cursor"))).await.json();
    assert_eq!(second["items"][0], rows["items"][1]);
    assert_eq!(usage("to=2020-01-01").await.json()["items"], json!([]));
    assert_eq!(usage("by=colour").await.status, 400);
}
