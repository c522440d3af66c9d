//! What holds of the profile of any run, however it ended.

use std::collections::HashSet;

use draupnir::{Monitor, ProfileFormat};
use serde_json::Value;

/// Panics unless its times add up and all that it refers to is there.
pub fn check(monitor: &Monitor) {
    let mut json = Vec::new();
    monitor.write_profile(ProfileFormat::Json, &mut json).expect("room in a vector");
    let profile: &Value = &serde_json::from_slice(&json).expect("JSON");
    let items = |list: &str| profile[list].as_array().expect("a list").iter();
    let seconds = |value: &Value| value.as_f64().expect("a time");
    // Each time is rounded to a nanosecond.
    let agree = |one: f64, other: f64| (one - other).abs() < 1e-5;

    let parts = profile["parts"].as_object().expect("the parts");
    assert!(agree(parts.values().map(seconds).sum(), seconds(&profile["seconds"])), "{profile}");
    for part in ["planning", "indexing", "joining", "committing"] {
        let of_rules = items("rules").map(|rule| seconds(&rule["parts"][part])).sum();
        assert!(agree(of_rules, seconds(&parts[part])), "{part} in {profile}");
    }

    let ids: HashSet<_> = items("rules").chain(items("data_operators")).map(|item| item["id"].as_str()).collect();
    for operator in items("compute_operators") {
        let reads = operator["reads"].as_array().expect("a list").iter().map(|read| &read["operator"]);
        let mut named = reads.chain([&operator["rule"], &operator["writes"]]).filter(|id| !id.is_null());
        assert!(named.all(|id| ids.contains(&id.as_str())), "{operator} in {profile}");
    }
    for stratum in items("strata").filter(|it| it["recursive"] == true && profile["outcome"] == "finished") {
        let spans: Vec<_> = items("rounds").filter(|span| span["stratum"] == stratum["stratum"]).collect();
        let tuples: u64 = spans.iter().filter_map(|span| span["tuples"].as_u64()).sum();
        assert!(spans.is_empty() || stratum["tuples"] == tuples, "{stratum} in {profile}");
    }
}
