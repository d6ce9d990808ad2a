from edgecast.files import input_file  # TEMPORARY

Detectors = input_file.Detectors
Source = input_file.InputFile
