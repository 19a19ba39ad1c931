"""Small files in the layouts of instruments whose libraries only read."""

import io
import struct

import numpy as np
import tifffile
from PIL import Image


def noise(*shape, dtype=np.uint8):
    return np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype)


def slide(height=512, width=768):
    """Smooth colours, which JPEG keeps."""
    y, x = np.indices((height, width))
    return np.dstack([255 * y // height, 255 * x // width, 0 * y + 40]).astype(np.uint8)


def write_svs(path, picture):
    head = "Aperio Image Library v12.0.15\n"
    plain = {"metadata": None, "photometric": "rgb"}
    tiled = {"tile": (128, 128), "compression": "jpeg", **plain}
    with tifffile.TiffWriter(path) as file:
        file.write(picture, description=f"{head}Q=70|AppMag = 20|MPP = 0.4990", **tiled)
        file.write(picture[::8, ::8], description=f"{head}thumbnail", **plain)
        file.write(picture[::4, ::4], description=f"{head}level", **tiled)
        file.write(noise(40, 40, 3), description=f"{head}label 40x40", subfiletype=1, **plain)
        file.write(noise(30, 90, 3), description=f"{head}macro 90x30", subfiletype=9, **plain)


def write_ndpi(path, picture):
    """One JPEG a page, with restart markers, and 64-bit links between the pages."""
    pages = [(20, picture), (5, picture[::4, ::4]), (-1, noise(32, 96, 3)), (-2, noise(16, 48, 3))]
    content, link = bytearray(b"II*\0" + bytes(8)), 4

    def append(data):
        content.extend(bytes(len(content) % 2) + data)
        return len(content) - len(data)

    for magnification, data in pages:
        stream = io.BytesIO()
        options = {"quality": 95, "subsampling": 0, "restart_marker_blocks": 6}
        Image.fromarray(data).save(stream, "JPEG", **options)
        jpeg = stream.getvalue()
        first = jpeg.index(b"\xff\xda") + 14
        marks = (i for i in range(first, len(jpeg)) if jpeg[i] == 255 and jpeg[i + 1] >> 3 == 26)
        starts = np.array([first, *(i + 2 for i in marks)], "<u4")
        per_cm = append(struct.pack("<II", 1000 * abs(magnification), 1))
        tags = [
            (256, 4, 1, data.shape[1]),
            (257, 4, 1, data.shape[0]),
            (258, 3, 3, append(struct.pack("<3H", 8, 8, 8))),
            (259, 3, 1, 7),
            (262, 3, 1, 6),
            (271, 2, 10, append(b"Hamamatsu\0")),
            (273, 4, 1, append(jpeg)),
            (277, 3, 1, 3),
            (278, 4, 1, data.shape[0]),
            (279, 4, 1, len(jpeg)),
            (282, 5, 1, per_cm),
            (283, 5, 1, per_cm),
            (296, 3, 1, 3),
            (65420, 4, 1, 1),
            (65421, 11, 1, np.float32(magnification).view("u4")),
            (65424, 9, 1, 0),
            (65426, 4, len(starts), append(starts.tobytes())),
        ]
        entries = b"".join(struct.pack("<HHII", *tag) for tag in tags)
        at = append(struct.pack("<H", len(tags)) + entries + bytes(8 + 4 * len(tags)))
        content[link : link + 8] = struct.pack("<Q", at)
        link = at + 2 + len(entries)
    path.write_bytes(content)


def write_lif(path, images):
    """`images` maps names to (axes, data); S is BGR. Steps are 0.25, 0.25, 2 µm and 3 s."""
    dimensions = {"X": (1, 0.25e-6), "Y": (2, 0.25e-6), "Z": (3, -2e-6), "T": (4, 3), "M": (10, 1)}
    units, elements, blocks = {"T": "s", "M": ""}, "", b""
    for number, (name, (axes, data)) in enumerate(images.items()):
        sizes, strides = (dict(zip(axes, x, strict=True)) for x in (data.shape, data.strides))
        axis = "S" if "S" in axes else "C"
        channels = "".join(
            f'<ChannelDescription DataType="0" ChannelTag="{(3 - i) * (axis == "S")}" '
            f'Resolution="{8 * data.itemsize}" NameOfMeasuredQuantity="" Min="0" Max="255" Unit="" '
            f'LUTName="{("Blue", "Green", "Red")[i]}" IsLUTInverted="0" BitInc="0" '
            f'BytesInc="{i * strides.get(axis, 0)}">'
            + "<ChannelProperty><Key>DyeName</Key><Value>Leica/DAPI</Value></ChannelProperty>"
            * (i == 0)
            + "</ChannelDescription>"
            for i in range(sizes.get(axis, 1))
        )
        described = "".join(
            f'<DimensionDescription DimID="{id}" NumberOfElements="{sizes[a]}" Origin="{4 * step}" '
            f'Length="{step * (sizes[a] - 1)}" Unit="{units.get(a, "m")}" BitInc="0" '
            f'BytesInc="{strides[a]}"/>'
            for a, (id, step) in dimensions.items()
            if a in axes
        )
        block = f"MemBlock_{number}"
        elements += (
            f'<Element Name="{name}"><Data><Image><ImageDescription><Channels>{channels}</Channels>'
            f"<Dimensions>{described}</Dimensions></ImageDescription></Image></Data>"
            f'<Memory Size="{data.nbytes}" MemoryBlockID="{block}"/><Children/></Element>'
        )
        head = struct.pack("<IIBQBI", 0x70, 14 + 2 * len(block), 42, data.nbytes, 42, len(block))
        blocks += head + block.encode("utf-16-le") + data.tobytes()
    xml = (
        '<LMSDataContainerHeader Version="2"><Element Name="project"><Data/>'
        f"<Children>{elements}</Children></Element></LMSDataContainerHeader>"
    )
    head = struct.pack("<IIBI", 0x70, 2 * len(xml) + 5, 42, len(xml))
    path.write_bytes(head + xml.encode("utf-16-le") + blocks)


def write_nd2(path, data, names):
    """`data` is TPZYXC; one name for three channels makes them BGR. Steps: 1.5 s, 2 and 0.25 µm."""
    frames, places, slices, height, width, components = data.shape
    count = frames * places * slices
    points = [{"dPosX": 100.0 * i, "dPosY": 50.0, "dPosName": f"well {i}"} for i in range(places)]
    period = dict.fromkeys(["dStart", "dPeriod", "dDuration"], 0.0)
    stack = {"dZStep": 2.0, "dZLow": 0.0, "dZHigh": 2.0 * slices - 2, "dZHome": 0.0, "iType": 0}
    loops = {}
    for kind, n, more in [(4, slices, stack), (2, places, {"Points": points}), (1, frames, period)]:
        inner = {"uiNextLevelCount": 1, "ppNextLevelEx": [loops]} if loops else {}
        loops = {"eType": kind, "uLoopPars": {"uiCount": n, **more}, **inner}
    optics = {"pFluorescentProbe": {"m_sName": "dye"}}
    planes = {
        f"a{i}": {"sDescription": name, "uiCompCount": components // len(names), **optics}
        for i, name in enumerate(names)
    }
    picture = {"uiCount": len(names), "uiCompCount": components, "sPlaneNew": planes}
    attributes = {
        **{"uiWidth": width, "uiHeight": height, "uiWidthBytes": data.strides[3]},
        **dict.fromkeys(["uiBpcInMemory", "uiBpcSignificant"], 8 * data.itemsize),
        **{"uiComp": components, "uiSequenceCount": count, "eCompression": 2},
    }
    metadata = {"bCalibrated": True, "dCalibration": 0.25, "sPicturePlanes": picture}
    chunks = {
        "ImageAttributesLV!": _variant("SLxImageAttributes", attributes),
        "ImageMetadataLV!": _variant("SLxExperiment", loops),
        "ImageMetadataSeqLV|0!": _variant("SLxPictureMetadata", metadata),
        "CustomData|AcqTimesCache!": (np.arange(count) * 1500 / (places * slices)).tobytes(),
    }
    for i, frame in enumerate(data.reshape(count, -1)):
        chunks[f"ImageDataSeq|{i}!"] = bytes(8) + frame.tobytes()

    def chunk(name, body):
        return struct.pack("<IIQ", 0x0ABECEDA, len(name), len(body)) + name.encode() + body

    content, index = chunk("ND2 FILE SIGNATURE CHUNK NAME01!", b"Ver3.0".ljust(64, b"\0")), b""
    for name, body in chunks.items():
        index += name.encode() + struct.pack("<QQ", len(content), len(body))
        content += chunk(name.ljust(4072, "\0"), body)
    index += b"ND2 CHUNK MAP SIGNATURE 0000001!" + struct.pack("<Q", len(content))
    path.write_bytes(content + chunk("ND2 FILEMAP SIGNATURE NAME 0001!", index))


def _variant(name, value):
    head = bytes([len(name) + 1]) + f"{name}\0".encode("utf-16-le")
    if isinstance(value, str):
        return b"\x08" + head + f"{value}\0".encode("utf-16-le")
    if not isinstance(value, dict | list):
        kind, code = {bool: (1, "B"), int: (3, "<I"), float: (6, "<d")}[type(value)]
        return bytes([kind]) + head + struct.pack(code, value)
    items = value.items() if isinstance(value, dict) else [("", each) for each in value]
    body = b"".join(_variant(*item) for item in items)
    sizes = struct.pack("<IQ", len(items), len(head) + 13 + len(body))
    return b"\x0b" + head + sizes + body + bytes(8 * len(items))
