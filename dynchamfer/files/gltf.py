"""glTF and glb scenes, with each mesh where the scene puts it."""

import io
import json
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from dynchamfer.files import faces
from dynchamfer.files.content import check_claim, check_size, read_bytes
from dynchamfer.files.options import Options, Rows

_JSON_LENGTH, _JSON_AT = slice(12, 16), 20
_READ_MODES = (0, 1, 4, 5)  # Points, lines, triangles and strips.
_DRACO = "KHR_draco_mesh_compression"
_MOST_GAIN = 1000  # Values for each byte, where an accessor is compressed or made of zeros.


def _check_readable(tree: Any, size: int) -> None:
    """Refuse what trimesh would pass over, or fill with zeros."""
    for extension in tree.get("extensionsRequired", []):
        if "meshopt" in extension or "instancing" in extension:
            raise ValueError(f"it needs {extension}. Export it without that extension")
    for accessor in tree.get("accessors", []):
        if "bufferView" not in accessor:
            check_claim(accessor["count"], size * _MOST_GAIN, "values")
    for part in (part for mesh in tree.get("meshes", []) for part in mesh["primitives"]):
        if part.get("mode", 4) not in _READ_MODES:
            raise ValueError("it has fans, loops or strips of lines. Export it as triangles")
        if is_compressed := _DRACO in part.get("extensions", {}):
            import DracoPy  # noqa: F401
        for at in (part["attributes"]["POSITION"], *[part.get("indices")][: "indices" in part]):
            accessor = tree["accessors"][at]
            is_stored = is_compressed or "bufferView" in accessor
            if "sparse" in accessor or accessor.get("normalized") or not is_stored:
                raise ValueError("its vertices are sparse or quantized. Export it without that")
    nodes = tree.get("nodes", [])
    if any(
        "mesh" in node
        and (
            "camera" in node
            or ("extensions" in node and "EXT_mesh_gpu_instancing" in node["extensions"])
        )
        for node in nodes
    ):
        raise ValueError("a mesh is instanced on the GPU, or shares its node with a camera")


def _buffers(tree: Any, path: Path) -> dict[str, bytes]:
    """The files beside it. Nothing outside its folder is read."""
    from trimesh.resolvers import FilePathResolver

    uris = [
        each["uri"]
        for each in tree.get("buffers", [])
        if "base64," not in each.get("uri", "base64,")
    ]
    try:
        return {uri: FilePathResolver(str(path)).get(unquote(uri)) for uri in uris}
    except FileNotFoundError as error:
        raise ValueError(f"its buffer {error} is missing") from None


def read_gltf(path: Path, options: Options) -> Rows:
    from trimesh.exchange import gltf
    from trimesh.scene.transforms import SceneGraph

    content = read_bytes(path)
    is_binary = content.startswith(b"glTF")
    length = int.from_bytes(content[_JSON_LENGTH], "little")
    try:
        tree = json.loads(content[_JSON_AT : _JSON_AT + length] if is_binary else content)
        if not str(tree["asset"]["version"]).startswith("2"):
            raise ValueError("it is not of version 2 of glTF")
        buffers = _buffers(tree, path)
        _check_readable(tree, len(content) + sum(map(len, buffers.values())))
    except (LookupError, TypeError, AttributeError, json.JSONDecodeError) as error:
        raise ValueError(f"its description of the scene is damaged ({error!r})") from None
    load: Any = gltf.load_glb if is_binary else gltf.load_gltf
    scene = load(io.BytesIO(content), resolver=buffers, skip_materials=True)
    graph = SceneGraph(scene["base_frame"])
    for edge in scene["graph"]:
        graph.update(**edge)
    placed = [graph[node] for node in graph.nodes_geometry]
    vertices, triangles, count = [np.empty((0, 3))], [np.empty((0, 3), np.int64)], 0
    for matrix, name in placed if "scenes" in tree else [(np.eye(4), n) for n in scene["geometry"]]:
        part = scene["geometry"][name]
        own = np.asarray(part.get("faces", triangles[0]), np.int64)
        if own.max(initial=-1) >= len(part["vertices"]):
            raise ValueError("a face names a vertex that its mesh does not have")
        if _DRACO in tree.get("extensionsUsed", []) and not part["vertices"].any():
            raise ValueError("its compressed mesh is damaged")
        vertices.append(part["vertices"] @ matrix[:3, :3].T + matrix[:3, 3])
        triangles.append(own + count)
        count += len(vertices[-1])
        check_size(3 * count)
    polygons = faces.of_triangles(np.concatenate(triangles))
    return Rows(np.concatenate(vertices), is_scan=True, faces=lambda: polygons)
