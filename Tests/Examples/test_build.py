import subprocess

from support import SOURCES, Case


class Build(Case):
    def test_only_the_pipeline_is_left_out_without_its_libraries(self):
        for library in ("CURL", "PNG"):
            with self.subTest(library):
                folder = self.folder / library
                without = f"-DCMAKE_DISABLE_FIND_PACKAGE_{library}=ON"
                log = subprocess.check_output(
                    ["cmake", "-S", SOURCES, "-B", folder, without], stderr=subprocess.STDOUT
                )
                self.assertIn(b"Leaving out the pipeline example", log)
                targets = {path.stem for path in folder.glob("CMakeFiles/*.dir")}
                self.assertEqual(targets, {"demo", "runjobs"})
