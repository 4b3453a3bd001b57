"""Reading a page without a browser."""

import html
import re
from urllib.parse import urljoin


def links(page, base):
    found = re.findall(r'<a [^>]*href="([^"#]*)', page)
    return {urljoin(base, html.unescape(each)) for each in found}


def text_of(page):
    body = re.sub(r"<(style|title)>.*?</\1>", "", page, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())
