import msgpack
import zmq

socket = zmq.Context().socket(zmq.SUB)
socket.connect("tcp://127.0.0.1:5580")
socket.subscribe("motion ")
while True:
    message = msgpack.unpackb(socket.recv().split(b" ", 1)[1])
    print(message["frame"], message["label"], message["flow_px"], message["quality"], flush=True)
