"""Start a server command, fetch its map page and all referenced assets, then stop it."""

import re
import subprocess
import sys

import httpx

ASSET_PATTERN = re.compile(r"""(?:src=|href=|from |import )["']([\w./-]+\.(?:js|css|svg))["']""")


def fetch_recursively(url, fetched_urls):
    if url not in fetched_urls:
        fetched_urls.add(url)
        for name in ASSET_PATTERN.findall(httpx.get(url, trust_env=False).raise_for_status().text):
            fetch_recursively(url.join(name), fetched_urls)


def main(command):
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            for line in server.stdout:
                print(line, end="")
                if line.startswith("The map is at"):
                    fetch_recursively(httpx.URL(line.split()[-1]), loaded := set())
                    print("Loaded", *sorted(url.path for url in loaded))
                    return
                if re.match("Serving the (?!gateway|API)", line):
                    return
            sys.exit("The command exited before it started serving.")
        finally:
            server.terminate()


if __name__ == "__main__":
    main(sys.argv[1:])
