"""A Spack recipe. Untested: it has not been built with Spack. docs/install.md says how to use it."""

from spack.package import conflicts, depends_on, variant, version
from spack_repo.builtin.build_systems.cmake import CMakePackage
from spack_repo.builtin.build_systems.cuda import CudaPackage


class Ppipe(CMakePackage, CudaPackage):  # type: ignore[misc]
    """Streams HDF5 arrays through stages on a GPU or a CPU."""

    has_code = False  # it is built from a checkout, with `spack dev-build`
    version("0.2.0")

    variant("mpi", default=True, description="Share a run among MPI ranks")
    variant("nvcomp", default=False, when="+cuda", description="Decode deflate and zstd on the GPU")

    depends_on("c", type="build")
    depends_on("cxx", type="build", when="+cuda")
    depends_on("cmake@3.20:", type="build")
    depends_on("hdf5@1.10.5: +hl")
    depends_on("libyaml")
    depends_on("zlib-api")
    depends_on("libdeflate")
    depends_on("zstd")
    depends_on("lz4")
    depends_on("c-blosc")
    depends_on("mpi", when="+mpi")
    depends_on("nvcomp@5:", when="+nvcomp")
    conflicts("cuda_arch=none", when="+cuda", msg="name the GPU, as in cuda_arch=90")

    def cmake_args(self) -> list[str]:
        arguments = [
            self.define_from_variant("PPIPE_CUDA", "cuda"),
            self.define_from_variant("PPIPE_MPI", "mpi"),
            self.define("PPIPE_WITH_NVCOMP", self.spec.satisfies("+nvcomp")),
        ]
        if self.spec.satisfies("+cuda"):
            arguments.append(self.define("CMAKE_CUDA_ARCHITECTURES", self.spec.variants["cuda_arch"].value))
        return arguments
