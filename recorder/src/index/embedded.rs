//! The index on Tantivy, in the data folder.

use std::fs::{self, DirBuilder};
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use tantivy::collector::sort_key::SortByStaticFastValue;
use tantivy::collector::{Count, TopDocs};
use tantivy::indexer::IndexWriterOptions;
use tantivy::query::{BooleanQuery, EmptyQuery, PhraseQuery, Query, RangeQuery, TermQuery};
use tantivy::schema::{FAST, Field, INDEXED, IndexRecordOption, Schema, TextFieldIndexing, TextOptions};
use tantivy::{Index, IndexReader, IndexWriter, Order, ReloadPolicy, TantivyDocument, TantivyError, Term};

use super::words::{ANALYSER, analyser};
use super::{Answer, Document, Progress, Search, SearchIndex};
use crate::error::blocking;
use crate::{Hit, RecorderError};

/// Taken only between an add and its commit.
const WRITER_MEMORY: usize = 48 << 20;

pub(crate) struct EmbeddedIndex(Arc<Engine>);

struct Engine {
    index: Index,
    reader: IndexReader,
    writer: Mutex<IndexWriter>,
    fields: Fields,
}

struct Fields {
    tenant: Field,
    seq: Field,
    time: Field,
    text: Field,
}

impl From<TantivyError> for RecorderError {
    fn from(error: TantivyError) -> Self {
        RecorderError::Index(error.to_string())
    }
}

fn schema() -> (Schema, Fields) {
    let mut schema = Schema::builder();
    let words = TextFieldIndexing::default().set_tokenizer(ANALYSER).set_fieldnorms(false);
    let words = words.set_index_option(IndexRecordOption::WithFreqsAndPositions);
    let fields = Fields {
        tenant: schema.add_i64_field("tenant", INDEXED),
        seq: schema.add_u64_field("seq", FAST),
        time: schema.add_i64_field("time", FAST),
        text: schema.add_text_field("text", TextOptions::default().set_indexing_options(words)),
    };
    (schema.build(), fields)
}

fn committed_progress(index: &Index) -> tantivy::Result<Progress> {
    Ok(serde_json::from_str(index.load_metas()?.payload.as_deref().unwrap_or("{}"))?)
}

impl Engine {
    fn open(folder: &Path) -> tantivy::Result<Engine> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let (schema, fields) = schema();
        let index = Index::open_or_create(tantivy::directory::MmapDirectory::open(folder)?, schema)?;
        index.tokenizers().register(ANALYSER, analyser());
        committed_progress(&index)?;
        let options = IndexWriterOptions::builder().memory_budget_per_thread(WRITER_MEMORY).num_merge_threads(1);
        let writer = Mutex::new(index.writer_with_options(options.build())?);
        let reader = index.reader_builder().reload_policy(ReloadPolicy::Manual).try_into()?;
        Ok(Engine { index, reader, writer, fields })
    }

    fn open_or_replace(folder: &Path) -> tantivy::Result<Engine> {
        match Engine::open(folder) {
            // Another process is using it.
            Err(error @ TantivyError::LockFailure(..)) => Err(error),
            Err(error) if folder.is_dir() => {
                tracing::warn!(%error, "the search index is unusable, and is being rebuilt");
                fs::remove_dir_all(folder)?;
                Engine::open(folder)
            }
            opened => opened,
        }
    }

    fn add(&self, documents: &[Document]) -> tantivy::Result<()> {
        let operations = documents.iter().map(|document| {
            let mut indexed = TantivyDocument::new();
            indexed.add_i64(self.fields.tenant, document.tenant);
            indexed.add_u64(self.fields.seq, document.seq);
            indexed.add_i64(self.fields.time, document.trace.time.as_millisecond());
            document.texts().for_each(|text| indexed.add_text(self.fields.text, text));
            tantivy::indexer::UserOperation::Add(indexed)
        });
        self.writer.lock().run(operations).map(drop)
    }

    fn commit(&self, progress: &Progress) -> tantivy::Result<()> {
        let mut writer = self.writer.lock();
        let mut commit = writer.prepare_commit()?;
        commit.set_payload(&serde_json::to_string(progress)?);
        commit.commit()?;
        self.reader.reload()
    }

    /// A word with punctuation in it, such as `<EMAIL_1>`, matches its parts in a row.
    fn word(&self, word: &str) -> Box<dyn Query> {
        let mut terms = Vec::new();
        let mut collect = |token: &tantivy::tokenizer::Token| {
            terms.push(Term::from_field_text(self.fields.text, &token.text));
        };
        analyser().token_stream(word).process(&mut collect);
        match terms.len() {
            0 => Box::new(EmptyQuery),
            1 => exactly(terms.remove(0)),
            _ => Box::new(PhraseQuery::new(terms)),
        }
    }

    fn time(&self, milliseconds: i64) -> Term {
        Term::from_field_i64(self.fields.time, milliseconds)
    }

    fn matching(&self, search: &Search) -> Vec<Box<dyn Query>> {
        let mut clauses = vec![exactly(Term::from_field_i64(self.fields.tenant, search.tenant))];
        // Punctuation that stands alone is passed over, unless there is nothing else.
        let searchable = |word: &&String| word.chars().any(char::is_alphanumeric);
        let any_searchable = search.words.iter().any(|word| searchable(&word));
        clauses
            .extend(search.words.iter().filter(|word| !any_searchable || searchable(word)).map(|word| self.word(word)));
        if search.from.is_some() || search.to.is_some() {
            let from = search.from.map_or(Unbounded, |time| Included(self.time(time)));
            let to = search.to.map_or(Unbounded, |time| Excluded(self.time(time)));
            clauses.push(Box::new(RangeQuery::new(from, to)));
        }
        clauses
    }

    fn older_than(&self, hit: Hit) -> Box<dyn Query> {
        let earlier = RangeQuery::new(Unbounded, Excluded(self.time(hit.time)));
        let same_time = RangeQuery::new(Included(self.time(hit.time)), Included(self.time(hit.time)));
        let logged_before = RangeQuery::new(Unbounded, Excluded(Term::from_field_u64(self.fields.seq, hit.seq)));
        let tied = BooleanQuery::intersection(vec![Box::new(same_time), Box::new(logged_before)]);
        Box::new(BooleanQuery::union(vec![Box::new(earlier), Box::new(tied)]))
    }

    fn search(&self, search: &Search) -> tantivy::Result<(u64, Vec<Hit>)> {
        let searcher = self.reader.searcher();
        let newest = TopDocs::with_limit(search.limit).order_by((
            (SortByStaticFastValue::<i64>::for_field("time"), Order::Desc),
            (SortByStaticFastValue::<u64>::for_field("seq"), Order::Desc),
        ));
        let matching = BooleanQuery::intersection(self.matching(search));
        let (total, top) = match search.after {
            None => searcher.search(&matching, &(Count, newest))?,
            Some(hit) => {
                let total = matching.count(&searcher)?;
                let rest = BooleanQuery::intersection(vec![Box::new(matching), self.older_than(hit)]);
                (total, searcher.search(&rest, &newest)?)
            }
        };
        let hits = top.into_iter().filter_map(|((time, seq), _)| Some(Hit { time: time?, seq: seq? }));
        Ok((total as u64, hits.collect()))
    }
}

fn exactly(term: Term) -> Box<dyn Query> {
    Box::new(TermQuery::new(term, IndexRecordOption::Basic))
}

impl EmbeddedIndex {
    pub async fn open(folder: PathBuf) -> Result<EmbeddedIndex, RecorderError> {
        blocking(move || match Engine::open_or_replace(&folder) {
            Ok(engine) => Ok(EmbeddedIndex(Arc::new(engine))),
            Err(TantivyError::LockFailure(..)) => {
                Err(RecorderError::Index(format!("another Cordon is using {}", folder.display())))
            }
            Err(error) => Err(RecorderError::Index(format!("{}: {error}", folder.display()))),
        })
        .await
    }

    fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Engine) -> tantivy::Result<T> + Send + 'static,
    ) -> Answer<'_, T> {
        let engine = self.0.clone();
        Box::pin(blocking(move || Ok(work(&engine)?)))
    }
}

impl SearchIndex for EmbeddedIndex {
    fn resume(&self) -> Answer<'_, Progress> {
        self.with(|engine| {
            engine.writer.lock().rollback()?;
            committed_progress(&engine.index)
        })
    }

    fn add(&self, documents: Vec<Document>) -> Answer<'_, ()> {
        self.with(move |engine| engine.add(&documents))
    }

    fn commit(&self, progress: Progress) -> Answer<'_, ()> {
        self.with(move |engine| engine.commit(&progress))
    }

    fn clear(&self) -> Answer<'_, ()> {
        self.with(|engine| {
            engine.writer.lock().delete_all_documents()?;
            engine.commit(&Progress::new())
        })
    }

    fn search(&self, search: Search) -> Answer<'_, (u64, Vec<Hit>)> {
        self.with(move |engine| engine.search(&search))
    }
}
