use std::fs;

use cordon_protocol::spool::Record;
use cordon_protocol::trace::Trace;
use cordon_protocol::{Id, now};
use cordon_recorder::{Recorder, TraceQuery};

use crate::harness::{Store, trace, words};

async fn holding(excerpts: &[&str]) -> Store {
    let store = Store::new().await;
    let records: Vec<_> = excerpts.iter().map(|excerpt| Record::Complete(trace(excerpt))).collect();
    store.ship(Id::generate(), &records).await;
    store.index_until("", excerpts.len() as u64).await;
    store
}

#[tokio::test]
async fn words_are_found_as_people_type_them() {
    let texts = ["Refund <EMAIL_1> at the Café", "refund <EMAIL_2>, 1 item", "请给客户退款吧", "東京タワーのAPI"];
    let store = holding(&texts).await;
    for (q, expected) in [
        ("REFUND", &[1, 0][..]),
        ("cafe refund", &[0]),
        ("refund - item", &[1]),
        ("<EMAIL_1>", &[0]),
        ("退款", &[2]),
        ("款退", &[]),
        ("タワー api", &[3]),
        ("support-bot gpt-5 allowed", &[3, 2, 1, 0]),
        ("refun", &[]),
    ] {
        let found = store.search(words(q)).await.traces;
        let excerpts: Vec<_> = found.iter().map(|(_, trace)| trace.excerpt.as_deref().unwrap()).collect();
        assert_eq!(excerpts, expected.iter().map(|&index| texts[index]).collect::<Vec<_>>(), "{q}");
    }
}

#[tokio::test]
async fn pages_hold_still_among_equal_times_and_new_arrivals() {
    let (store, time) = (Store::new().await, now());
    let calls: Vec<_> = (0..2500).map(|_| Box::new(Trace { time, ..*trace("same moment") })).collect();
    store.ship(Id::generate(), &calls.iter().cloned().map(Record::Complete).collect::<Vec<_>>()).await;
    let (mut seen, mut after) = (Vec::new(), None);
    for arrivals in 0..3 {
        store.index_until("", 2500 + arrivals).await;
        let page = store.search(TraceQuery { after, ..words("") }).await.traces;
        after = page.last().map(|(hit, _)| *hit);
        seen.extend(page.iter().map(|(_, trace)| trace.id));
        store.ship(Id::generate(), &[Record::Complete(trace("newer"))]).await;
    }
    assert_eq!(seen, calls.iter().rev().map(|call| call.id).collect::<Vec<_>>());
}

#[tokio::test]
async fn the_index_resumes_and_is_rebuilt_when_missing_or_damaged() {
    let mut store = holding(&["first"]).await;
    let accidents: [fn(&std::path::Path); 3] =
        [|_| {}, |index| fs::remove_dir_all(index).unwrap(), |index| fs::write(index.join("meta.json"), "{").unwrap()];
    for (accident, round) in accidents.into_iter().zip(1..) {
        store = store.reopen(accident).await;
        store.ship(Id::generate(), &[Record::Complete(trace("later"))]).await;
        store.index_until("later", round).await;
        assert_eq!(store.search(words("first")).await.total, 1);
    }
}

#[tokio::test]
async fn an_index_of_another_log_is_rebuilt() {
    let (old, new) = (holding(&["old", "old"]).await, Store::new().await);
    new.ship(Id::generate(), &[Record::Complete(trace("new"))]).await;
    let store = Store { db: new.db.clone(), ..old }.reopen(|_| {}).await;
    store.index_until("new", 1).await;
    assert_eq!(store.search(words("old")).await.total, 0);
}

#[tokio::test]
async fn a_second_recorder_leaves_an_index_in_use_alone() {
    let store = holding(&["first"]).await;
    let refusal = Recorder::open(store.db.clone(), store.folder.path()).await.err().unwrap();
    assert!(refusal.to_string().contains("another Cordon"));
    assert_eq!(store.search(words("first")).await.total, 1);
}
