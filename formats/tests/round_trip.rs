//! Rows of every kind of value, written in each syntax and read back, whole and damaged.
#![expect(clippy::unwrap_used, reason = "a failure here is a failed test")]

use draupnir_cursors::{Result, Word, word};
use draupnir_formats::FieldKind::{self, Enum, Float, Nested, Number, Symbol, Unsigned};
use draupnir_formats::formulas::Guard;
use draupnir_formats::{
    Compression, Consumer, Hints, JSON_SEPARATOR, Layout, ParsedBatch, ReadError, ReadSizes, Shape, Syntax, TextFile,
    TextKind, Variant, flat,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// A number is its word in flat form.
type Row = Vec<Vec<u8>>;

const LIST: FieldKind = Nested(0);
const TREE: FieldKind = Nested(1);
const COLOUR: FieldKind = Enum(2);

fn layout(fields: &[FieldKind], syntax: Syntax, delimiter: &str) -> Layout {
    let variant = |name: &str, fields: &[FieldKind]| Variant {
        name: name.into(),
        fields: fields.to_vec(),
        names: ('a'..).take(fields.len()).map(String::from).collect(),
    };
    let shape = |name: &str, is_record, variants| Shape { name: name.into(), is_record, variants };
    let shapes = [
        shape("List", true, vec![variant("", &[Symbol, TREE, LIST])]),
        shape("Tree", false, vec![variant("Leaf", &[]), variant("i.Node", &[Float, COLOUR, TREE, Unsigned])]),
        shape("Colour", false, vec![variant("Blue", &[]), variant("Red", &[])]),
        shape("Chain", true, vec![variant("", &[Nested(3), Number])]),
    ];
    Layout { shapes: shapes.into(), syntax, ..Layout::plain(fields.to_vec(), delimiter) }
}

struct Rows<'a>(&'a Layout, Vec<Row>);

impl Consumer for Rows<'_> {
    fn reserve(&mut self, _: usize) -> Result<()> {
        Ok(())
    }

    fn consume(&mut self, batch: &ParsedBatch<'_>) -> Result<()> {
        let field = |row: usize, (column, kind): (usize, &FieldKind)| match kind.has_bytes() {
            true => batch.bytes(column).nth(row).unwrap().to_vec(),
            false => batch.words(column)[row].to_be_bytes().to_vec(),
        };
        self.1.extend((0..batch.rows()).map(|row| self.0.fields.iter().enumerate().map(|it| field(row, it)).collect()));
        Ok(())
    }
}

fn read_in(chunk_bytes: usize, text: &[u8], layout: &Layout) -> std::result::Result<Vec<Row>, String> {
    read_as(TextKind::Exact, chunk_bytes, text, layout)
}

fn read_as(
    custom: TextKind,
    chunk_bytes: usize,
    text: &[u8],
    layout: &Layout,
) -> std::result::Result<Vec<Row>, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let describe = |error: ReadError| error.to_string().replace(&*file.path().to_string_lossy(), "");
    let hints = Hints { custom, ..Hints::default() };
    let mut rows = Rows(layout, Vec::new());
    let opened = TextFile::open(
        Some(file.path()),
        layout.clone(),
        &hints,
        ReadSizes { chunk_bytes, window_bytes: 16 * chunk_bytes },
    )
    .map_err(describe)?;
    opened.read(3, &mut rows).unwrap();
    opened.finish().map(|_| rows.1).map_err(describe)
}

fn write(rows: &[Row], layout: &Layout) -> Vec<u8> {
    let mut out = Vec::new();
    for row in rows {
        let words: Vec<Word> =
            row.iter().map(|field| field.first_chunk().map_or(0, |it| Word::from_be_bytes(*it))).collect();
        let mut bytes =
            row.iter().zip(&layout.fields).filter(|(_, kind)| kind.has_bytes()).map(|(field, _)| &field[..]);
        layout.print_row(Guard::Off, &words.chunks(1).collect::<Vec<_>>(), 0, || bytes.next().unwrap(), &mut out);
    }
    if layout.syntax.is_json_array() {
        [b"[", out.strip_prefix(JSON_SEPARATOR).unwrap_or_default(), b"]\n"].concat()
    } else {
        out
    }
}

/// The text read in one layout and written in another, or else the error. The size of the chunks must not show.
fn convert(text: impl AsRef<[u8]>, from: &Layout, to: &Layout) -> String {
    let rows = read_in(1 << 20, text.as_ref(), from);
    assert_eq!(read_in(4, text.as_ref(), from), rows);
    rows.map_or_else(|error| error, |rows| String::from_utf8_lossy(&write(&rows, to)).into())
}

/// A value in flat form, made from some dice.
fn value(kind: FieldKind, layout: &Layout, dice: &mut dyn Iterator<Item = u64>, out: &mut Vec<u8>) {
    let throw = dice.next().unwrap_or(0);
    match kind {
        Symbol if layout.syntax == Syntax::Plain => flat::push_text(&b"ab c"[..throw as usize % 3 * 2], out),
        Symbol => flat::push_text(
            &throw.to_le_bytes().map(|it| b"a\"\\,\n\t]) \0\r\xC3"[it as usize % 12])[..throw as usize % 7],
            out,
        ),
        Float => {
            flat::push_word(word::from_float([f64::from_bits(throw), f64::NAN, f64::INFINITY][throw as usize % 3]), out)
        }
        Enum(_) => flat::push_word(word::from_number(throw as i64 & 1), out),
        Number | Unsigned => flat::push_word(throw, out),
        Nested(shape) => {
            let shape = &layout.shapes[shape];
            let variant =
                if throw.is_multiple_of(3) { (!shape.is_record).then_some(0) } else { Some(shape.variants.len() - 1) };
            flat::push_variant(variant, out);
            variant
                .iter()
                .flat_map(|&it| &shape.variants[it].fields)
                .for_each(|&field| value(field, layout, dice, out));
        }
    }
}

fn file() -> impl Strategy<Value = (Layout, Vec<Row>)> {
    let kinds =
        prop::collection::vec(prop::sample::select(&[Number, Unsigned, Float, Symbol, LIST, TREE, COLOUR]), 1..4);
    let syntax = prop::sample::select(&[
        Syntax::Plain,
        Syntax::Quoted,
        Syntax::JsonArrays,
        Syntax::JsonObjects,
        Syntax::JsonLines,
    ]);
    let dice = prop::collection::vec(prop::collection::vec(any::<u64>(), 12), 0..6);
    (kinds, syntax, prop::sample::select(&["\t", ",", ", ", ";;"]), any::<bool>(), dice).prop_map(
        |(kinds, syntax, delimiter, has_fixed_digits, dice)| {
            let layout = Layout { has_fixed_digits, ..layout(&kinds, syntax, delimiter) };
            let field = |kind: FieldKind, dice: &mut dyn Iterator<Item = u64>| {
                let mut out = Vec::new();
                value(kind, &layout, dice, &mut out);
                if kind == Symbol { flat::take_text(&mut &out[..]).into_owned() } else { out }
            };
            let row =
                |dice: Vec<u64>| kinds.iter().scan(dice.into_iter(), |dice, &kind| Some(field(kind, dice))).collect();
            let rows = dice.into_iter().map(row).collect();
            (layout, rows)
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn what_is_written_reads_back_equal((layout, rows) in file(), chunk_bytes in 4..900usize) {
        let text = write(&rows, &layout);
        prop_assert_eq!(&read_in(chunk_bytes, &text, &layout), &Ok(rows.clone()), "{}", text.escape_ascii());
        let (first, second) = text.split_at(text.len() / 2);
        let compression = if cfg!(feature = "zstd") && chunk_bytes % 2 == 0 { Compression::Zstd } else { Compression::Gzip };
        let members = [first, second].map(|piece| compression.compress(piece).unwrap()).concat();
        prop_assert_eq!(read_in(chunk_bytes, &members, &layout), Ok(rows));
    }

    #[test]
    fn no_guess_changes_the_tables_that_are_written(
        kinds in prop::collection::vec(prop::sample::select(&[Symbol, Symbol, Number, Float, LIST]), 1..4),
        cells in prop::collection::vec(prop::collection::vec(("[ \t\n\r,;|\"#x1é\u{feff}]{0,4}|[abcx]([,; ][abc])?", any::<u64>()), 3), 0..5),
        is_csv in any::<bool>(),
        chunk_bytes in 4..900usize,
    ) {
        let mut layout = Layout { headers: is_csv, ..layout(&kinds, Syntax::Quoted, if is_csv { "," } else { "\t" }) };
        layout.text_options.quotes_sparingly = true;
        layout.names = ["a", "b", "c"].map(String::from)[..kinds.len()].into();
        let field = |(&kind, (text, throw)): (&FieldKind, &(String, u64))| {
            let mut out = Vec::new();
            match kind {
                Symbol => out.extend(text.bytes()),
                LIST => {
                    flat::push_variant(Some(0), &mut out);
                    flat::push_text(text.as_bytes(), &mut out);
                    [Some(0), None].into_iter().for_each(|variant| flat::push_variant(variant, &mut out));
                }
                _ => value(kind, &layout, &mut [*throw].into_iter(), &mut out),
            }
            out
        };
        let rows: Vec<Row> = cells.iter().map(|row| kinds.iter().zip(row).map(field).collect()).collect();
        let mut text = Vec::new();
        layout.print_header(&mut text);
        text.extend(write(&rows, &layout));
        let custom = if is_csv { TextKind::Csv } else { TextKind::Tsv };
        let read = read_as(custom, chunk_bytes, &text, &layout);
        // With no header, a first row of words could be one.
        let is_refused = !is_csv && read.as_ref().is_err_and(|error| error.contains("may be a header or a row"));
        prop_assert!(is_refused || read == Ok(rows), "{}: {:?}", text.escape_ascii(), read);
    }

    #[test]
    fn damage_gives_one_outcome_whatever_the_chunks(
        (layout, rows) in file(),
        edits in prop::collection::vec((any::<usize>(), 0..3usize, prop::sample::select(&b"[]{}()\",:\\$\n u0-"[..])), 1..4),
    ) {
        let mut text = write(&rows, &layout);
        for (place, removed, byte) in edits {
            let start = place % (text.len() + 1);
            text.splice(start..text.len().min(start + removed), [byte]);
        }
        let [whole, cut] = [1 << 20, 4].map(|chunk_bytes| read_in(chunk_bytes, &text, &layout).map_err(|error| error.split(": ").next().map(String::from)));
        prop_assert_eq!(whole, cut, "{}", text.escape_ascii());
    }
}

#[test]
fn records_and_branches_are_written_as_the_dialect_says() {
    let of = |syntax, delimiter| layout(&[LIST, COLOUR], syntax, delimiter);
    let text = " [ \"a\\\"\" , $i.Node( 1.5,$Red ,$Leaf(), 7 ),[b , $Leaf,nil]]\t$Blue\n";
    let convert = |syntax, delimiter| convert(text, &of(Syntax::Plain, "\t"), &of(syntax, delimiter));
    assert_eq!(convert(Syntax::Plain, "|"), "[a\", $i.Node(1.5, $Red, $Leaf, 7), [b , $Leaf, nil]]|$Blue\n");
    assert_eq!(
        convert(Syntax::Quoted, ","),
        r#""[""a\"""", $i.Node(1.5, $Red, $Leaf, 7), [""b "", $Leaf, nil]]","$Blue""#.to_owned() + "\n"
    );
    assert_eq!(
        convert(Syntax::JsonArrays, ","),
        "[[[\"a\\\"\", \"$i.Node(1.5, $Red, $Leaf, 7)\", [\"b \", \"$Leaf\", null]], \"$Blue\"]]\n"
    );
}

#[test]
fn a_bad_value_is_placed_and_explained() {
    for (syntax, text, expected) in [
        (Syntax::Plain, "nil\t1\n[a, $Leaf]\t1", ":2:1: field 1 is no `List`: expected `,`, found \"]\""),
        (
            Syntax::Plain,
            "[a, $Lead, nil]\t1",
            ":1:1: field 1 is no `List`: expected a branch of `Tree`, such as `$Leaf`, found \"$Lead, nil]\"",
        ),
        (Syntax::Plain, "nil]\t1", ":1:1: field 1 is no `List`: expected nothing after the `List`, found \"]\""),
        (Syntax::Quoted, "\"[\"\"\n\"\",$Leaf,nil]\"\tx", ":2:16: field 2 is \"x\", which is not a number"),
        (Syntax::Quoted, "\"nil\"x\t1", ":1:1: field 1 must end at its closing quote: \"\\\"nil\\\"x\\t1\""),
        (
            Syntax::JsonArrays,
            "[[null, 1],\n {\"0\": null, \"2\": 1}]",
            ":2:14: expected each of the keys 0, 1 once, found \"\\\"2\\\": 1}]\"",
        ),
        (Syntax::JsonArrays, "[[null, 1], [null, 1.5]]", ":1:20: expected an integer, found \"1.5]]\""),
        (
            Syntax::JsonArrays,
            "[[null, 1]",
            ":1:11: expected an array of rows, up to its `]`, found the end of the file",
        ),
    ] {
        let layout = layout(&[LIST, Number], syntax, "\t");
        assert_eq!(read_in(1 << 20, text.as_bytes(), &layout), Err(expected.to_owned()));
    }
}

#[test]
fn json_takes_keys_in_any_order_and_all_escapes() {
    let from = layout(&[Symbol, Nested(3)], Syntax::JsonArrays, "|");
    let to = layout(&[Symbol, Nested(3)], Syntax::Plain, "|");
    let text = r#" [ {"1": {"b": -2, "a": [null, 1]}, "0": "\u00e9\ud83d\ude00\/"} ] "#;
    assert_eq!(convert(text, &from, &to), "é😀/|[[nil, 1], -2]\n");
}

#[test]
fn json_takes_what_python_writes_and_any_bytes_but_no_half_of_a_surrogate_pair() {
    let layout = layout(&[Symbol, Float], Syntax::JsonLines, "|");
    let float = |value| word::from_float(value).to_be_bytes().to_vec();
    let rows = vec![vec![b"\xff\n".to_vec(), float(f64::NAN)], vec![b"\xff".to_vec(), float(f64::NEG_INFINITY)]];
    assert_eq!(read_in(64, b"[\"\xff\\n\", NaN]\n[\"\xff\", -Infinity]", &layout), Ok(rows));
    for text in [r#"["\ud83d", 1]"#, r#"["\ude00a", 1]"#, r#"["\x", 1]"#] {
        assert!(convert(text, &layout, &layout).starts_with(":1:2: expected a string with valid escapes"), "{text}");
    }
}

#[test]
fn a_very_deep_record_needs_no_stack() {
    let depth = 100_000;
    let text = format!("{}nil{}\n", "[".repeat(depth), ", 1]".repeat(depth));
    let [plain, json] = [Syntax::Plain, Syntax::JsonObjects].map(|syntax| layout(&[Nested(3)], syntax, ","));
    assert!(convert(convert(&text, &plain, &json), &json, &plain) == text);
}

#[test]
fn columns_are_taken_from_any_fields() {
    let to = layout(&[Number, Symbol, Symbol], Syntax::Plain, " ");
    for (syntax, delimiter) in [(Syntax::Plain, "|"), (Syntax::Plain, "||"), (Syntax::Quoted, "|")] {
        let from = Layout { sources: Some(vec![2, 0, 2]), ..layout(&to.fields, syntax, delimiter) };
        assert_eq!(convert("a|x|1|y\nb|x|2|y\n".replace('|', delimiter), &from, &to), "1 a 1\n2 b 2\n");
    }
}

#[test]
fn floats_have_the_digits_of_their_width() {
    let floats =
        |is_narrow, has_fixed_digits| Layout { is_narrow, has_fixed_digits, ..layout(&[Float], Syntax::Plain, "\t") };
    let same = |layout: Layout| convert("0.1\n1e9\n-0\n0.00001\n100\ninf\n", &layout, &layout).replace('\n', " ");
    assert_eq!(same(floats(true, true)), "0.100000001 1e+09 -0 9.99999975e-06 100 inf ");
    assert_eq!(same(floats(false, true)), "0.10000000000000001 1000000000 -0 1.0000000000000001e-05 100 inf ");
    assert_eq!(same(floats(true, false)), "0.1 1000000000 -0 0.00001 100 inf ");
    for (kind, text) in [(Number, "2147483648\n"), (Unsigned, "4294967296\n"), (Float, "1e39\n"), (Float, "1e-46\n")] {
        let narrow = Layout { is_narrow: true, ..layout(&[kind], Syntax::Plain, "\t") };
        assert!(convert(text, &narrow, &narrow).contains("outside the range of a 32-bit"), "{text}");
    }
}

#[cfg(feature = "sqlite")]
#[test]
fn a_table_of_sqlite_reads_back_equal() {
    let kinds = [LIST, COLOUR, Unsigned, Float, Symbol, Number];
    let text = "[a b, $Leaf, nil]|$Red|18446744073709551615|nan|x|-1\nnil|$Blue|1|2.5||0\n".repeat(600);
    let rows = read_in(1 << 20, text.as_bytes(), &layout(&kinds, Syntax::Plain, "|")).unwrap();
    let flat = layout(&kinds, Syntax::Flat, "|");
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("rows.sqlite");
    let mut table = draupnir_formats::StagedTable::create(&path, "t", flat.clone(), folder.path()).unwrap();
    table.write(&write(&rows, &flat)).unwrap();
    draupnir_formats::StagedTable::publish(&[table], u64::MAX).unwrap();
    let mut read = Rows(&flat, Vec::new());
    draupnir_formats::read_table(&path, ("t", TextKind::Other), &flat, 1 << 20, &mut read).unwrap().unwrap();
    assert_eq!(read.1, rows);
}
