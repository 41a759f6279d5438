//! A span of time, as people type its ends.

use jiff::civil::Date;
use jiff::tz::Offset;
use jiff::{Span, SpanRelativeTo, Timestamp};

use crate::{Error, Result};

/// Includes `from` and leaves out `to`. An absent end is open.
pub(crate) struct Period {
    pub from: Option<Timestamp>,
    pub to: Option<Timestamp>,
}

impl Period {
    pub fn parse(from: Option<&str>, to: Option<&str>, now: Timestamp) -> Result<Period> {
        let end = |name: &str, text: Option<&str>, day: fn(Date) -> Option<Date>| {
            let forms = "a time such as 2027-01-31T09:00:00Z, a date such as 2027-01-31, or an age such as 24h";
            let refuse = || Error::invalid(format!("{name}: expected {forms}"));
            let text = text.map(str::trim).filter(|text| !text.is_empty());
            text.map(|text| moment(text, day, now).ok_or_else(refuse)).transpose()
        };
        let period = Period { from: end("from", from, Some)?, to: end("to", to, |date| date.tomorrow().ok())? };
        match period.from.zip(period.to) {
            Some((from, to)) if from > to => Err(Error::invalid("from: expected a time before `to`")),
            _ => Ok(period),
        }
    }
}

/// A bare date stands for the midnight at which `day` of it begins.
fn moment(text: &str, day: fn(Date) -> Option<Date>, now: Timestamp) -> Option<Timestamp> {
    if let Ok(date) = Date::strptime("%F", text) {
        return Offset::UTC.to_timestamp(day(date)?.into()).ok();
    }
    if let Ok(age) = text.parse::<Span>() {
        return now.checked_sub(age.abs().to_duration(SpanRelativeTo::days_are_24_hours()).ok()?).ok();
    }
    // In a query string, an offset's unescaped plus arrives as a space.
    let with_plus = || text.rsplit_once(' ').and_then(|(time, offset)| format!("{time}+{offset}").parse().ok());
    text.parse().ok().or_else(with_plus)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_names_its_moment() {
        let now = "2027-02-10T12:00:00Z".parse().unwrap();
        for (text, from, to) in [
            ("2027-01-31", "2027-01-31T00:00:00Z", "2027-02-01T00:00:00Z"),
            ("2027-01-31T09:00:00+02:00", "2027-01-31T07:00:00Z", "2027-01-31T07:00:00Z"),
            ("2027-01-31T09:00:00 02:00", "2027-01-31T07:00:00Z", "2027-01-31T07:00:00Z"),
            ("2027-01-31 09:00:00Z", "2027-01-31T09:00:00Z", "2027-01-31T09:00:00Z"),
            ("24h", "2027-02-09T12:00:00Z", "2027-02-09T12:00:00Z"),
            ("7d", "2027-02-03T12:00:00Z", "2027-02-03T12:00:00Z"),
        ] {
            let period = Period::parse(Some(text), Some(text), now).unwrap();
            assert_eq!((period.from, period.to), (from.parse().ok(), to.parse().ok()), "{text}");
        }
        for text in ["yesterday", "2027-02-30", "2027-01-31T09:00:00", "31/01/2027"] {
            assert!(Period::parse(Some(text), None, now).is_err(), "{text}");
        }
    }
}
