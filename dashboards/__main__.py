from dashboards.output import DIRECTORIES, write

for directory in DIRECTORIES:
    write(directory)
