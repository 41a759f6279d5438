//! Redacts a text of any length, piece by piece.

use std::collections::VecDeque;

use cordon_redaction::{
    Context, Edit, Finding, HoldBack, Kind, KindSet, KnownValues, Scan, Scanner, Sighting, Vault, apply, mask, untangle,
};

use super::any_bytes;

/// How many of the latest values that only their context gave away are also replaced where they stand alone.
const MAX_RECURRING: usize = 1000;

pub struct Redactor {
    scanner: Scanner,
    hold_back: HoldBack,
    values: Values,
}

#[derive(Default)]
struct Values {
    vault: Vault,
    recurring: VecDeque<(Kind, String)>,
    search: Option<KnownValues>,
}

impl Redactor {
    pub fn new(kinds: KindSet) -> Redactor {
        Redactor { scanner: Scanner::new(kinds), hold_back: HoldBack::default(), values: Values::default() }
    }

    /// Appends to `out` all that is safe to write so far.
    pub fn push(&mut self, piece: &[u8], out: &mut Vec<u8>) -> anyhow::Result<()> {
        let settled = self.hold_back.push(&self.scanner, Context::default(), &any_bytes::to_text(piece));
        self.values.replace(&self.scanner, settled.text, settled.scan, out)
    }

    pub fn finish(&mut self, out: &mut Vec<u8>) -> anyhow::Result<()> {
        let settled = self.hold_back.finish(&self.scanner, Context::default());
        self.values.replace(&self.scanner, settled.text, settled.scan, out)
    }

    pub fn is_inside_key(&self) -> bool {
        self.hold_back.is_inside_key()
    }
}

impl Values {
    fn replace(&mut self, scanner: &Scanner, text: &str, scan: &Scan, out: &mut Vec<u8>) -> anyhow::Result<()> {
        self.learn(text, &scan.findings)?;
        let mut findings = scan.findings.clone();
        if let Some(search) = &self.search {
            search.extend(text, &mut findings);
        }
        let mut edits = Vec::with_capacity(findings.len());
        for found in findings {
            let name = scanner.name(found.kind);
            let is_credential = found.kinds.intersects(KindSet::CREDENTIALS);
            let with = if is_credential { mask(name) } else { self.placeholder(name, found.value(text)) };
            edits.push(Edit { span: found.span, with });
        }
        edits.extend(scan.hidden.iter().map(|span| Edit { span: span.clone(), with: String::new() }));
        untangle(&mut edits);
        any_bytes::append_bytes(&apply(text, &edits), out);
        Ok(())
    }

    fn learn(&mut self, text: &str, findings: &[Finding]) -> anyhow::Result<()> {
        let mut has_learnt = false;
        let recurs = |found: &&Finding| found.by_context && !found.kind.is_credential();
        for found in findings.iter().filter(recurs).filter(|found| !self.vault.holds(found.value(text))) {
            self.recurring.push_front((found.kind, found.value(text).into()));
            has_learnt = true;
        }
        if has_learnt {
            self.recurring.truncate(MAX_RECURRING);
            self.search = KnownValues::new(self.recurring.iter().map(|(kind, value)| (*kind, value.as_str())))?;
        }
        Ok(())
    }

    /// A full vault starts afresh. Its numbers go on, so two values never share a placeholder.
    fn placeholder(&mut self, kind: &str, value: &str) -> String {
        self.vault.tokenize(kind, value, Sighting::default()).unwrap_or_else(|_| {
            self.vault = self.vault.lapsed();
            self.vault.tokenize(kind, value, Sighting::default()).unwrap_or_else(|_| mask(kind))
        })
    }
}
