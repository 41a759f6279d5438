//! `report.html`.

use maud::{DOCTYPE, Markup, html};

use super::Heading;
use super::approvals::Oversight;
use super::table::{Cell, Preview};
use super::traffic::{Traffic, TrafficTables};

pub struct Page {
    pub heading: Heading,
    pub traffic: Traffic,
    pub oversight: Oversight,
    pub calls: TrafficTables,
    pub policies: Preview,
    pub approvals: Preview,
    pub roles: Preview,
    pub admin: Preview,
    pub gaps: Preview,
}

impl Page {
    pub fn render(&self) -> Markup {
        let TrafficTables { agents, data, rules, scanned, unscanned } = &self.calls;
        let tables = [
            &self.policies,
            agents,
            data,
            rules,
            scanned,
            unscanned,
            &self.approvals,
            &self.roles,
            &self.admin,
            &self.gaps,
        ];
        html! {
            (DOCTYPE) meta charset="utf-8";
            h1 { "Evidence report: " (self.heading.tenant) }
            p { (self.traffic.all.total()) " calls. Median wait for approval: " (self.oversight.wait(50).unwrap_or(0)) " s" }
            @for table in tables { h2 { (table.layout.file) } table {
                tr { @for column in &table.layout.columns[..table.layout.printed] { th { (column) } } }
                @for row in &table.rows { tr { @for cell in &row[..table.layout.printed] { td { @match cell {
                    Cell::Empty => {},
                    Cell::Text(text) => { (text) },
                    Cell::Number(n) | Cell::Seconds(n) => { (n) },
                    Cell::Time(time) => { (time) },
                } } } } }
            } }
        }
    }
}
