//! National identity numbers, in their published sample values.

use crate::check::{PROMPT, check, under};

#[test]
fn a_printed_layout_needs_no_cue() {
    check(
        PROMPT,
        [
            "«SSN 536-90-4399», «BR_CPF 529.982.247-25» and «IN_AADHAAR 9999 4105 7058».",
            "«NINO AB123456C» or «NINO AB 12 34 56 C»",
            "«FR_NIR 2 55 08 14 168 025 38»",
            "«ES_DNI 12345678Z», «ES_DNI 12.345.678-Z», «ES_DNI X1234567L», «ES_DNI X-1234567-L»",
            "«IT_FISCAL_CODE RSSMRA85T10A562S»",
        ],
    );
}

#[test]
fn bare_digits_need_a_word_or_a_key() {
    for (cue, kind, value) in [
        ("social security number", "SSN", "536904399"),
        ("SIN", "CA_SIN", "130 692 544"),
        ("BSN", "NL_BSN", "111222333"),
        ("cpf", "BR_CPF", "52998224725"),
        ("PESEL", "PL_PESEL", "44051401359"),
        ("aadhaar_id", "IN_AADHAAR", "234123412346"),
        ("NIR", "FR_NIR", "255081416802538"),
        ("NI number", "NINO", "QQ123456C"),
    ] {
        check(PROMPT, [format!("{cue}: «{kind} {value}»."), format!("got {value}"), format!("{cue}, order {value}")]);
        check(under(cue), [format!("«{kind} {value}»")]);
    }
}

#[test]
fn a_wrong_check_digit_rules_a_number_out() {
    let rows = ["SIN 130692545", "BSN 111222334", "529.982.247-26", "PESEL 44051401358", "9999 4105 7059"];
    check(PROMPT, rows.into_iter().chain(["NIR 255081416802539", "DNI 12345678A", "RSSMRA85T10A562T", "000-12-3456"]));
}
