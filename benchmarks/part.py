"""Times `breakeven surface` from a scan to a finished part, beside SimpleITK with VTK.

Both keep the largest piece at a level, fill its holes, extract a closed surface, smooth it,
decimate it and write an STL file. Python's start and imports are not timed.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as itk
import vtk
from vtk.util.numpy_support import numpy_to_vtk

STEPS = 20


def piped(source: Any, stage: Any) -> Any:
    stage.SetInputData(source)
    stage.Update()
    return stage.GetOutput()


def with_toolkits(given: argparse.Namespace, path: Path) -> dict[str, float]:
    """The seconds of each step."""
    ends = {"start": time.perf_counter()}
    image = itk.ReadImage(given.scan)
    if given.blur:
        image = itk.SmoothingRecursiveGaussian(image, given.blur)
    inside = mask = image >= given.level
    if given.closing:
        radii = [int(given.closing / step) for step in image.GetSpacing()]
        mask = itk.BinaryMorphologicalClosing(mask, radii)
    mask = itk.BinaryFillhole(itk.RelabelComponent(itk.ConnectedComponent(mask)) == 1)
    values = itk.GetArrayFromImage(image)
    least, changed = (
        values.min(),
        itk.GetArrayViewFromImage(mask) != itk.GetArrayViewFromImage(inside),
    )
    values[changed] = 2 * given.level - values[changed]
    values = np.pad(values, 1, constant_values=least)
    ends["mask"] = time.perf_counter()

    volume, cubes = vtk.vtkImageData(), vtk.vtkFlyingEdges3D()
    volume.SetDimensions(values.shape[::-1])
    volume.SetSpacing(image.GetSpacing())
    volume.GetPointData().SetScalars(numpy_to_vtk(values.ravel()))
    cubes.SetValue(0, given.level)
    cubes.ComputeNormalsOff()
    cubes.ComputeScalarsOff()
    mesh = piped(volume, cubes)
    ends["surface"] = time.perf_counter()

    smoother = vtk.vtkWindowedSincPolyDataFilter()
    smoother.SetNumberOfIterations(STEPS)
    smoother.NormalizeCoordinatesOn()
    mesh = piped(mesh, smoother)
    ends["smoothing"] = time.perf_counter()

    decimator, writer = vtk.vtkQuadricDecimation(), vtk.vtkSTLWriter()
    decimator.SetTargetReduction(1 - given.triangles / mesh.GetNumberOfPolys())
    writer.SetInputData(piped(mesh, decimator))
    writer.SetFileName(str(path))
    writer.SetFileTypeToBinary()
    writer.Write()
    ends["decimation"] = time.perf_counter()
    return dict(zip(list(ends)[1:], np.diff(list(ends.values())).tolist(), strict=True))


def with_breakeven(given: argparse.Namespace, path: Path) -> float:
    options = {name: getattr(given, name) for name in ("level", "blur", "closing", "triangles")}
    command = [given.binary, "surface", given.scan, "--closed", "--largest", "--fill-holes"]
    command += [f"--{name}={value}" for name, value in options.items() if value is not None]
    start = time.perf_counter()
    line = subprocess.check_output([*command, f"--smooth={STEPS}", "--json", "-o", path])
    seconds, part = time.perf_counter() - start, json.loads(line)
    if (part["shells"], part["watertight"]) != (1, True):
        raise SystemExit(f"the part is not one watertight shell: {part}")
    return seconds


def size_of(path: Path) -> tuple[int, float]:
    """A mesh's triangles, and the millilitres that they enclose."""
    record = np.dtype([("normal", "3f4"), ("corners", "(3,3)f4"), ("spare", "u2")])
    corners = np.fromfile(path, record, offset=84)["corners"].astype(float)
    return len(corners), abs(float(np.linalg.det(corners).sum())) / 6000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scan")
    parser.add_argument("--level", type=float, required=True)
    parser.add_argument("--blur", type=float, metavar="MM")
    parser.add_argument("--closing", type=float, metavar="MM")
    parser.add_argument("--triangles", type=int, default=100_000, help="default: %(default)s")
    parser.add_argument("--binary", default="breakeven", help="default: %(default)s")
    given = parser.parse_args()
    vtk.vtkSMPTools.SetBackend("STDThread")
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "ours.stl"), Path(folder, "theirs.stl")
        ours = statistics.median(with_breakeven(given, paths[0]) for _ in range(3))
        steps = with_toolkits(given, paths[1])
        (own_count, own), (its_count, its) = map(size_of, paths)
    theirs = sum(steps.values())
    print(f"Breakeven        {ours:6.2f} s, {own_count} triangles, {own:.1f} mL")
    print(f"SimpleITK + VTK  {theirs:6.2f} s, {its_count} triangles, {its:.1f} mL")
    print("  " + ", ".join(f"{step} {seconds:.2f} s" for step, seconds in steps.items()))
    if abs(own - its) > 0.02 * its:
        raise SystemExit("the volumes differ by more than 2%")
    print(f"Breakeven is {theirs / ours:.1f} times as fast")


if __name__ == "__main__":
    main()
