//! The levels of the budgets that a shipment's calls were counted against.

use cordon_protocol::Id;
use cordon_protocol::cost::BudgetLevel;
use cordon_protocol::trace::Trace;

pub struct BudgetReading {
    pub tenant: String,
    pub trace: Id,
    /// `None` for a budget that the tenant's agents share.
    pub agent: Option<String>,
    pub level: BudgetLevel,
}

pub(crate) fn readings(trace: &Trace) -> impl Iterator<Item = BudgetReading> {
    trace.result.iter().flat_map(|result| &result.budgets).map(|level| BudgetReading {
        tenant: trace.tenant.clone(),
        trace: trace.id,
        agent: level.is_per_agent().then(|| trace.agent.clone()),
        level: level.clone(),
    })
}
