//! Compares two PNGs, pixel by pixel.

use std::io::Cursor;

use architect_model::limits::TRANSFER_BYTES;
use serde_json::{Value, json};

use crate::Result;

struct Picture {
    size: (u32, u32),
    pixels: Vec<[u8; 3]>,
}

fn decode(png: &[u8]) -> Result<Picture> {
    let mut decoder = png::Decoder::new(Cursor::new(png));
    decoder.set_transformations(png::Transformations::normalize_to_color8());
    let mut reader = decoder.read_info().map_err(|_| "The baseline is not a PNG. Save one with browser_screenshot.")?;
    let mut bytes = vec![
        0;
        reader
            .output_buffer_size()
            .filter(|size| *size <= 4 * TRANSFER_BYTES)
            .ok_or("The picture is too large.")?
    ];
    let info = reader.next_frame(&mut bytes)?;
    let pixel = |samples: &[u8]| samples.first_chunk().copied().unwrap_or([samples[0]; 3]);
    Ok(Picture {
        size: (info.width, info.height),
        pixels: bytes.chunks(info.color_type.samples()).map(pixel).collect(),
    })
}

/// With a picture in which what differs is red, and the rest is faded.
pub fn compare(before: &[u8], after: &[u8], threshold: f64) -> Result<(Value, Vec<u8>)> {
    let (before, Picture { size: (width, height), pixels }) = (decode(before)?, decode(after)?);
    if before.size != (width, height) {
        return Err(format!(
            "The baseline is {}x{}, and the page {width}x{height}. Use the same viewport.",
            before.size.0, before.size.1
        )
        .into());
    }
    let differs = |(old, new): (&[u8; 3], &[u8; 3])| {
        (0..3).any(|colour| f64::from(old[colour].abs_diff(new[colour])) > 255.0 * threshold)
    };
    let marks: Vec<bool> = before.pixels.iter().zip(&pixels).map(differs).collect();
    let marked: Vec<u8> = marks
        .iter()
        .zip(&pixels)
        .flat_map(|(differs, pixel)| if *differs { [255, 0, 0] } else { pixel.map(|colour| 192 + colour / 4) })
        .collect();
    let mut png = Vec::new();
    let mut encoder = png::Encoder::new(&mut png, width, height);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_compression(png::Compression::Fast);
    encoder.write_header()?.write_image_data(&marked)?;
    let count = marks.iter().filter(|differs| **differs).count();
    Ok((json!({ "changed": count > 0, "different_pixels": count, "total_pixels": marks.len() }), png))
}
