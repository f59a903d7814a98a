def nested(numbers, content):
    """Any bytes as the content of a protobuf field within fields, which are numbered from the outside in."""
    for number in reversed(numbers):
        size, prefix = len(content), bytes([number << 3 | 2])
        while size > 127:
            size, prefix = size >> 7, prefix + bytes([size & 127 | 128])
        content = prefix + bytes([size]) + content
    return content
