//! One call's record. However the call ends, even by being dropped, it leaves exactly one trace.

use std::net::SocketAddr;
use std::time::Instant;

use axum::extract::ConnectInfo;
use cordon_pipeline::{Code, Refusal};
use cordon_protocol::Id;
use cordon_protocol::spool::{Ending, Origin, Record};
use cordon_protocol::trace::{CallResult, Decision, Outcome, Trace};
use http::request::Parts;

use crate::directory::Agent;
use crate::spool::{Spool, SpoolError};

pub(crate) struct Recording {
    spool: Spool,
    started: Instant,
    /// What is known before the call goes upstream.
    pub trace: Box<Trace>,
    pub outcome: Outcome,
    is_open: bool,
}

impl From<SpoolError> for Refusal {
    fn from(error: SpoolError) -> Refusal {
        Code::Unavailable.because(format_args!("The call cannot be recorded, so it was not made: {error}."))
    }
}

impl Recording {
    pub fn begin(spool: &Spool, agent: &Agent, format: &str, request: &Parts) -> Recording {
        let mut trace = Box::new(agent.caller.begin_trace(format));
        trace.key_id = Some(agent.key_id);
        trace.source = request.extensions.get().map(|peer: &ConnectInfo<SocketAddr>| peer.ip().to_canonical());
        let (rules, findings, injections) = Default::default();
        let result = CallResult { aborted: true, ..CallResult::default() };
        let outcome = Outcome { id: trace.id, decision: Decision::Allowed, rules, findings, injections, result };
        Recording { spool: spool.clone(), started: Instant::now(), trace, outcome, is_open: false }
    }

    pub fn id(&self) -> Id {
        self.outcome.id
    }

    /// No record, no call: nothing may go upstream before this succeeds.
    pub fn open(&mut self) -> Result<(), Refusal> {
        self.spool.append(&Record::Opened(&*self.trace))?;
        self.is_open = true;
        // A stream can stay open for long, and these are on disk now.
        (self.trace.excerpt, self.trace.findings, self.trace.declared_tools) = Default::default();
        Ok(())
    }

    pub fn answered(&mut self, status: u16) {
        (self.outcome.result.status, self.outcome.result.aborted) = (status, false);
    }

    pub fn refused(&mut self, refusal: &Refusal) {
        self.outcome.decision = self.outcome.decision.max(refusal.code.decision());
        self.outcome.result.error = Some(refusal.code.name().into());
        self.answered(refusal.code.status());
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        self.outcome.result.latency_ms = self.started.elapsed().as_micros() as f64 / 1000.0;
        if self.is_open {
            let origin = Some(Origin::take_from(&mut self.trace));
            return self.spool.append_regardless(&Record::Closed(Ending { outcome: &self.outcome, origin }));
        }
        self.trace.close(self.outcome.clone());
        // The call was refused already, and a spool that takes nothing shows in /readyz.
        let _ = self.spool.append(&Record::Complete(&*self.trace));
    }
}
