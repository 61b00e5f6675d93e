//! `gantry pack`

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use csv::{ReaderBuilder, StringRecord, Trim};
use gantry_plan::pack::{self, Item, Packed};
use serde_json::json;

use super::{flags, output, progress};
use crate::files::{self, atomic};
use crate::text::count;
use crate::{ErrorKind, Result};

const COLUMNS: [&str; 4] = ["id", "lower", "upper", "size"];
const OFFSET: &str = "offset";

/// Sizes together stay below this, so that no offset overflows.
const TOTAL_SIZE_LIMIT: u64 = 1 << 62;

#[derive(clap::Args)]
pub struct Args {
    /// Rows of `id,lower,upper,size`, each live from `lower` up to but not including `upper`; - is standard input
    #[arg(value_name = "FILE.csv")]
    file: PathBuf,
    /// Stop as soon as the rows fit in this size, and fail if they do not
    #[arg(long, value_name = "N", value_parser = flags::size)]
    capacity: Option<u64>,
    /// Write the rows with an `offset` column
    #[arg(long, value_name = "F.csv")]
    output: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

/// The file's cells as they were, and the blocks that they describe.
struct Rows {
    delimiter: u8,
    header: StringRecord,
    records: Vec<StringRecord>,
    ids: Vec<String>,
    items: Vec<Item>,
}

pub fn run(args: &Args) -> Result<()> {
    atomic::check_writable(&[&args.output], None)?;
    let rows = Rows::parse(&files::read_text(&args.file)?)
        .map_err(|cause| ErrorKind::Input.error(cause).at(files::name(&args.file)))?;
    let packed = progress::during("packing", || pack::pack(&rows.items, args.capacity, pack::DEFAULT_STEPS));
    let Packed { height, lower_bound, stop, .. } = packed;
    if let Some(capacity) = args.capacity.filter(|&capacity| height > capacity) {
        let why = if lower_bound > capacity { "no packing fits" } else { stop.explanation() };
        return Err(ErrorKind::Plan.error(format!(
            "the blocks do not fit in {capacity}: {why}\n\
             the best packing found takes {height}, and {lower_bound} is live at once"
        )));
    }
    if let Some(path) = &args.output {
        rows.write(path, &packed.offsets)?;
    }
    if args.json {
        let offsets = rows.ids.iter().zip(&packed.offsets).map(|(id, offset)| json!({"id": id, "offset": offset}));
        return output::json(&json!({
            "blocks": rows.items.len(), "height": height, "lower_bound": lower_bound, "capacity": args.capacity,
            "stop": stop, "offsets": offsets.collect::<Vec<_>>(),
        }));
    }
    let gap = match height - lower_bound {
        0 => "which is the lower bound".into(),
        gap => format!("{:.2}% over the lower bound of {lower_bound}", 100.0 * gap as f64 / lower_bound as f64),
    };
    output::text(format!("{} packed in {height}, {gap}: {}", count(rows.items.len(), "block"), stop.explanation()))
}

impl Rows {
    fn parse(text: &str) -> std::result::Result<Self, String> {
        let read = |delimiter: u8| {
            let mut builder = ReaderBuilder::new();
            builder.delimiter(delimiter).has_headers(false).flexible(true).trim(Trim::All);
            builder.from_reader(text.as_bytes()).into_records()
        };
        // Spreadsheets save with any of these delimiters, and may have a title above the header.
        let found = [b',', b';', b'\t'].into_iter().find_map(|delimiter| {
            let mut records = read(delimiter);
            let (header, columns) = records.by_ref().flatten().find_map(|row| columns(&row).map(|at| (row, at)))?;
            Some((delimiter, header, columns, records))
        });
        let Some((delimiter, header, columns, records)) = found else {
            let (columns, first) = (COLUMNS.join(","), text.lines().find(|line| !line.trim().is_empty()));
            return Err(first.map_or("the file is empty".into(), |first| {
                format!("no header names all of the columns {columns}; the first line is `{first:.80}`")
            }));
        };
        let mut rows = Self { delimiter, header, records: Vec::new(), ids: Vec::new(), items: Vec::new() };
        let (mut seen, mut total) = (HashSet::new(), 0_u64);
        for record in records {
            let record = record.map_err(|error| error.to_string())?;
            if record.iter().all(str::is_empty) {
                continue;
            }
            let at = |cause: String| format!("line {}: {cause}", line_of(&record, text));
            if record.iter().skip(rows.header.len()).any(|cell| !cell.is_empty()) {
                return Err(at(format!("it has {} cells, and the header {}", record.len(), rows.header.len())));
            }
            let [id, lower, upper, size] = columns.map(|column| record.get(column).unwrap_or_default());
            let item = item(lower, upper, size).map_err(at)?;
            if total > 0 && item.size == total && ["total", "sum"].iter().any(|word| id.eq_ignore_ascii_case(word)) {
                return Err(at(format!("`{id}` adds up the rows above it, and is no block\nhelp: remove the row")));
            }
            total = total.saturating_add(item.size);
            if total >= TOTAL_SIZE_LIMIT {
                return Err(at("the sizes add up to 2^62 or more".into()));
            }
            if !seen.insert(id.to_owned()) {
                return Err(at(format!("the id `{id}` is used twice")));
            }
            rows.ids.push(id.to_owned());
            rows.items.push(item);
            rows.records.push(record);
        }
        Ok(rows)
    }

    /// Keeps every other column, and replaces the offsets of a file that was packed before.
    fn write(&self, path: &Path, offsets: &[u64]) -> Result<()> {
        let is_kept = |&column: &usize| !matches!(&self.header[column].to_lowercase()[..], OFFSET | "");
        let kept: Vec<usize> = (0..self.header.len()).filter(is_kept).collect();
        atomic::write_with(path, |file| {
            let mut writer = csv::WriterBuilder::new().delimiter(self.delimiter).from_writer(file);
            let mut write = |record: &StringRecord, last: &str| {
                writer.write_record(kept.iter().map(|&column| record.get(column).unwrap_or_default()).chain([last]))
            };
            write(&self.header, OFFSET)?;
            for (record, offset) in self.records.iter().zip(offsets) {
                write(record, &offset.to_string())?;
            }
            writer.flush().map_err(io::Error::other)
        })
    }
}

fn columns(header: &StringRecord) -> Option<[usize; 4]> {
    let [id, lower, upper, size] = COLUMNS.map(|name| header.iter().position(|cell| cell.eq_ignore_ascii_case(name)));
    Some([id?, lower?, upper?, size?])
}

/// The reader's own position is that of the line ends before the record.
fn line_of(record: &StringRecord, text: &str) -> usize {
    let from = record.position().map_or(0, |position| position.byte() as usize);
    let start = text.len() - text.get(from..).unwrap_or_default().trim_start_matches(['\r', '\n']).len();
    text[..start].matches('\n').count() + 1
}

fn item(lower: &str, upper: &str, size: &str) -> std::result::Result<Item, String> {
    let (lower, upper, size) = (whole("lower", lower)?, whole("upper", upper)?, whole("size", size)?);
    if upper < lower {
        return Err(format!("upper is {upper}, which is before lower, {lower}"));
    }
    Ok(Item { lower, upper, size: size.try_into().map_err(|_| format!("size is {size}, which is negative"))? })
}

/// pandas writes whole numbers as `12.0`. With more zeros, the point could be a thousands separator.
fn whole(column: &str, cell: &str) -> std::result::Result<i64, String> {
    let plain = cell.strip_suffix(".0").unwrap_or(cell).parse().ok();
    plain.or_else(|| scientific(cell)).ok_or_else(|| match cell {
        "" => format!("{column} is missing"),
        _ => format!(
            "{column} is `{cell}`, but must be a whole number below 2^63, with all its digits and no separators"
        ),
    })
}

/// NumPy writes `1.048576000e+06`. A spreadsheet's `1.04858E+06` has lost a digit.
fn scientific(cell: &str) -> Option<i64> {
    let digits = cell.split_once(['e', 'E'])?.0.matches(|c: char| c.is_ascii_digit()).count();
    let value: f64 = cell.parse().ok()?;
    (value.fract() == 0.0 && value.abs() < 10_f64.powi(digits.min(15) as i32)).then_some(value as i64)
}
