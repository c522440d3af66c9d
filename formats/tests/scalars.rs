//! Single values, to text and back.

use draupnir_formats::scalar::{self, Invalid, float_prefix, number_prefix, unsigned_prefix};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn printed<T>(print: impl Fn(T, &mut Vec<u8>), value: T) -> String {
    let mut out = Vec::new();
    print(value, &mut out);
    String::from_utf8_lossy(&out).into()
}

#[test]
fn integer_prefixes() {
    for (text, value, length) in [("12ab", 12, 2), (" +3.9", 3, 3), ("-0x1F", -31, 5), ("0b12", 1, 3), ("0x", 0, 1)] {
        assert_eq!(number_prefix(text.as_bytes()), Ok((value, length)), "{text}");
    }
    assert_eq!(number_prefix(b"-9223372036854775808"), Ok((i64::MIN, 20)));
    assert_eq!(number_prefix(b"9223372036854775808"), Err(Invalid::Range));
    assert_eq!(number_prefix(b"- 1"), Err(Invalid::Syntax));
    assert_eq!(unsigned_prefix(b"010"), Ok((10, 3)));
    assert_eq!(unsigned_prefix(b" -0"), Err(Invalid::Syntax));
    assert_eq!(unsigned_prefix(b"18446744073709551616"), Err(Invalid::Range));
}

#[test]
fn float_prefixes() {
    let cases = [
        ("1e3x", 1000.0, 3),
        ("1e+", 1.0, 1),
        (" -.5", -0.5, 4),
        ("5.", 5.0, 2),
        ("0e999", 0.0, 5),
        ("-Infinity", f64::NEG_INFINITY, 9),
        ("infinit", f64::INFINITY, 3),
        ("0x1.8p1", 3.0, 7),
        ("0xg", 0.0, 1),
        ("0x1p-1074", 5e-324, 9),
        ("0x1.00000000000008", 1.0, 18),
        ("0x1.000000000000080000001", 1.0 + f64::EPSILON, 25),
        ("0x1.fffffffffffffp1023", f64::MAX, 22),
    ];
    for (text, value, length) in cases {
        assert_eq!(float_prefix(text.as_bytes()), Ok((value, length)), "{text}");
    }
    assert!(matches!(float_prefix(b"NaN(1)"), Ok((value, 6)) if value.is_nan()));
    for text in ["1e309", "1e-400", "0x1p1024", "0x1p-1075", "0x1p99999999999999999999"] {
        assert_eq!(float_prefix(text.as_bytes()), Err(Invalid::Range), "{text}");
    }
    for text in ["", ".", "e5", "-"] {
        assert_eq!(float_prefix(text.as_bytes()), Err(Invalid::Syntax), "{text}");
    }
}

#[test]
fn floats_print_short() {
    let values = [1.0, 0.5, -0.0, 0.1, 1e21, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
    let texts = values.map(|value| printed(scalar::print_float, value));
    assert_eq!(texts, ["1", "0.5", "-0", "0.1", "1e21", "inf", "-inf", "nan"]);
}

#[test]
fn quoting_escapes_and_shortens() {
    assert_eq!(scalar::quote(b"it's\t\xff\r"), r#""it's\t\xff\r""#);
    assert_eq!(scalar::quote(&[b'a'; 500]), format!("\"{}\"...", "a".repeat(80)));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 20_000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn integers_print_as_std_does(bits: u64, shift in 0..64u32) {
        prop_assert_eq!(printed(scalar::print_unsigned, bits >> shift), (bits >> shift).to_string());
        prop_assert_eq!(printed(scalar::print_number, bits as i64 >> shift), (bits as i64 >> shift).to_string());
    }

    #[test]
    fn floats_read_back_equal(value: f64) {
        let text = printed(scalar::print_float, value);
        let read = float_prefix(text.as_bytes()).map(|(value, length)| (value.to_bits(), length));
        prop_assert_eq!(read, Ok((value.to_bits(), text.len())));
    }

    #[test]
    fn scaling_rounds_as_a_cast_does(bits: u128, shift in 1..128u32) {
        prop_assert_eq!(scalar::scale(bits >> shift, 3), (bits >> shift) as f64 * 8.0);
    }
}
