# Snakemake applies this profile to every run, over any other, so it sets no resources.
scheduler: greedy
rerun-incomplete: true
show-failed-logs: true
# Compare datasets by checksum too, so that copying or touching one reruns nothing.
max-checksum-file-size: 50MB
