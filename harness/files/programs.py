"""Files as acquisition and plotting programs write them."""

import io
import struct
import zipfile
import zlib

import numpy as np


def rows(columns, separator="\t"):
    return [separator.join(f"{value:.6E}" for value in row) for row in zip(*columns, strict=True)]


def text(*lines):
    return "".join(f"{line}\r\n" for line in lines).encode()


def lvm(*segments, x="One", separator="\t", step=1e-4):
    """A segment is its channels by (name, unit), the first x, and its comments by row."""
    lines = ["LabVIEW Measurement\t", "Writer_Version\t2", "Multi_Headings\tYes", f"X_Columns\t{x}"]
    lines += [f"Separator\t{'Comma' if separator == ',' else 'Tab'}", "***End_of_Header***\t"]
    gap = "\t\t" if x == "Multi" else "\t"
    for channels, start, comments in segments:
        names, units = zip(*channels, strict=True)
        columns = list(channels.values())
        count = len(columns[0])
        lines += ["\t", f"Channels\t{len(names)}\t", "Y_Unit_Label\t" + gap.join(units)]
        for tag, value in (("Samples", count), ("X_Dimension", "Time"), ("Delta_X", step)):
            lines.append(f"{tag}\t" + gap.join([str(value)] * len(names)))
        between = "\tX_Value\t" if x == "Multi" else "\t"
        lines += ["***End_of_Header***\t", f"X_Value\t{between.join(names)}\tComment"]
        times = start + step * np.arange(count)
        if x == "Multi":
            body = rows([line for column in columns for line in (times, column)])
        else:
            body = rows([times, *columns]) if x == "One" else [f"\t{r}" for r in rows(columns)]
        lines += [f"{r}\t{comments[i]}" if i in comments else r for i, r in enumerate(body)]
    return text(*lines).replace(b"\t", separator.encode())


def atf(channels, step_s=1e-4):
    """`channels` gives the sweeps by (name, unit)."""
    sweeps = range(len(next(iter(channels.values()))))
    order = [(n, name, unit) for n in sweeps for name, unit in channels]
    columns = [channels[name, unit][n] for n, name, unit in order]
    return text(
        "ATF\t1.0",
        f"2\t{len(order) + 1}",
        '"AcquisitionMode=Episodic Stimulation"',
        '"Signals="' + "".join(f'\t"{name}"' for _, name, _ in order),
        '"Time (s)"' + "".join(f'\t"Trace #{n + 1} ({unit})"' for n, _, unit in order),
        *rows([np.arange(len(columns[0])) * step_s, *columns]),
    )


def abf2(channels, step_us=100, per_count=None):
    """No library writes version 2. With `per_count`, samples are 16-bit counts of that size."""
    sweeps = list(zip(*channels.values(), strict=True))
    samples = np.concatenate([np.transpose(sweep).ravel() for sweep in sweeps])
    data = (samples / per_count).round().astype("<i2") if per_count else samples.astype("<f4")
    lengths = [np.size(sweep) for sweep in sweeps]
    head = bytearray(5 * 512)
    struct.pack_into("<4s4BIII", head, 0, b"ABF2", 0, 0, 6, 2, 512, len(sweeps), 20240219)
    struct.pack_into("<H", head, 30, not per_count)
    struct.pack_into("<hf", head, 512, 5 if len(set(lengths)) == 1 else 1, step_us)
    struct.pack_into("<f4xi", head, 512 + 110, 10, 2**15)
    for i in range(len(channels)):
        scale = 10 / 2**15 / (per_count or 1)
        struct.pack_into(
            "<f8xfff22xii", head, 1024 + 128 * i + 28, 1, scale, 0, 1, 2 * i + 1, 2 * i + 2
        )
    names = b"\0\0" + "\0".join(word for key in channels for word in key).encode("latin-1") + b"\0"
    head[1536 : 1536 + len(names)] = names
    head[2048 : 2048 + 8 * len(sweeps)] = np.c_[np.cumsum(lengths), lengths].astype("<i4").tobytes()
    sections = {76: (1, 512, 1), 92: (2, 128, len(channels)), 220: (3, len(names), 1)}
    sections |= {316: (4, 8, len(sweeps)), 236: (5, data.itemsize, len(data))}
    for offset, section in sections.items():
        struct.pack_into("<IIq", head, offset, *section)
    return bytes(head) + data.tobytes()


def _igor_waves(waves, unit, step):
    from igorwriter import IgorWave

    for name, values in waves.items():
        wave = IgorWave(np.asarray(values), name=name)
        if own := (unit.get(name) if isinstance(unit, dict) else unit):
            wave.set_datascale(own)
        if step:
            wave.set_dimscale("x", 0, *step)
        yield wave


def itx(waves, unit=None, step=None):
    stream = io.StringIO()
    for wave in _igor_waves(waves, unit, step):
        wave.save_itx(stream)
    return stream.getvalue().encode()


def pxp_record(kind, data=b""):
    return struct.pack("<Hhi", kind, 0, len(data)) + data


def pxp(waves, unit=None, step=None, kind=3):
    records = []
    for wave in _igor_waves(waves, unit, step):
        wave.save(stream := io.BytesIO())
        records.append(pxp_record(kind, stream.getvalue()))
    return b"".join(records)


def nanonis(columns, bias_v=0.1):
    head = ["Experiment\tZ spectroscopy\t", "Saved Date\t04.08.2015 08:49:41\t"]
    head += [f"Bias>Bias (V)\t{bias_v:E}\t"] if bias_v else []
    return text(*head, "", "[DATA]", "\t".join(columns), *rows(columns.values()))


def wsxm(x, sweeps, x_unit, y_unit, kind="IZ"):
    return text(
        "WSxM file copyright UAM",
        f"{kind} curve file",
        "[General Info]",
        f"    Number of lines: {len(sweeps)}",
        f"    Number of points: {len(x)}",
        f"    X axis unit: {x_unit}",
        f"    Y axis unit: {y_unit}",
        "[Header end]",
        *rows([line for sweep in sweeps for line in (x, sweep)], " "),
    )


def origin(*columns, separator="\t"):
    """A column is its long name, unit, comment and values."""
    *labels, values = zip(*columns, strict=True)
    return text(*map(separator.join, labels), *rows(values, separator))


def parquet(columns, **metadata):
    import polars as pl

    pl.DataFrame(columns).write_parquet(stream := io.BytesIO(), metadata=metadata)
    return stream.getvalue()


def deflate64_zip(name, content):
    """Python cannot pack so, so a stored member is relabelled."""
    import inflate64

    deflater = inflate64.Deflater()
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr(name, deflater.deflate(content) + deflater.flush())
    data = bytearray(stream.getvalue())
    for method in (8, data.rindex(b"PK\1\2") + 10):
        struct.pack_into("<H", data, method, 9)
        struct.pack_into("<I", data, method + 6, zlib.crc32(content))
        struct.pack_into("<I", data, method + 14, len(content))
    return bytes(data)


def numbered(pattern, traces):
    return {pattern.format(number): trace for number, trace in enumerate(traces, 1)}


def _times(traces):
    return np.arange(traces.shape[1]) * 1e-4


def commented(traces):
    body = rows([np.tile(_times(traces), len(traces)), traces.ravel()], ",")
    body[30] += ",a comment"
    return text("time (s),G (G0),Comment", *body)


_CONTENTS = {
    "abf": ("a.abf", lambda g: abf2({("IN 0", "G0"): g})),
    "atf": ("a.atf", lambda g: atf({("Conductance", "G0"): g})),
    "itx": ("a.itx", lambda g: itx(numbered("pull{}", g))),
    "pxp": ("a.pxp", lambda g: pxp(numbered("pull{}", g))),
    "lvm": ("a.lvm", lambda g: lvm(*(({("G", "G0"): trace}, 0, {5: "a"}) for trace in g))),
    "nanonis": (
        "Z1.dat",
        lambda g: nanonis({"Time (s)": _times(g)} | numbered("G [{:05}] (G0)", g), None),
    ),
    "wsxm": ("a.cur", lambda g: wsxm(_times(g), g, "s", "G0")),
    "parquet": ("a.parquet", lambda g: parquet(numbered("trace {}", g))),
    "origin": (
        "book.dat",
        lambda g: origin(("Time", "s", "", _times(g)), *(("G", "G0", "gold", t) for t in g)),
    ),
    "commented": ("log.csv", commented),
}
# As in `harness.files.formats`.
SAMPLES = {
    key: (name, 12, lambda path, g, content=content: path.write_bytes(content(g)))
    for key, (name, content) in _CONTENTS.items()
}
