from typing import NamedTuple
class Evidence(NamedTuple):
    text:str; session:str; way:float; lesson:float; vector:object; memory:object=None; n:int=0
